#pragma once

#include "engine/runtime/instruction_device.h"

namespace kerf {

/// Runs each canonical op by itself with its reference kernel. Every other device falls back to it.
std::shared_ptr<const InstructionDevice> makeCpuDevice();

/// The processor's name and the number of cores.
std::string describeProcessor();

}  // namespace kerf
