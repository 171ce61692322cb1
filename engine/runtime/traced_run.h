#pragma once

#include "engine/runtime/executor.h"

namespace kerf {

/// Runs a net whose stages are all on InstructionDevices. The first run with given input shapes traces and compiles
/// it, and later ones reuse that plan. `scratch` is given where the net is a subgraph of a larger one.
std::unique_ptr<CompiledSubgraph> makeTracedRun(GraphPtr graph, Executor::Setup setup, ScratchPool* scratch = nullptr);

}  // namespace kerf
