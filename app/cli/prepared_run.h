#pragma once

#include "app/options/net_options.h"
#include "engine/runtime/executor.h"

namespace kerf {

/// A net with its inputs and devices, as the options of `run` and `profile` ask.
struct PreparedRun {
    Model model;
    NamedTensors inputs;
    Schedule schedule;
    RunOptions options;
};

Options preparedRunOptions();
PreparedRun prepareRun(const Arguments& arguments);

}  // namespace kerf
