#pragma once

#include <string>
#include <vector>

#include "engine/runtime/executor.h"

namespace kerf {

struct TimeStats {
    Milliseconds median{};
    Milliseconds p95{};
    Milliseconds spread{};  ///< Between the quartiles.
    int runs = 0;
};

/// The time of one node of the user's net. A fused step's time is shared among its nodes.
struct OpTime {
    NodeId node = noNode;
    std::string name;
    std::string type;
    std::string device;
    Milliseconds time{};
    double flops = 0;
    double bytes = 0;
};

struct Profile {
    TimeStats total;               ///< With per-op timing off.
    Milliseconds setup{};          ///< Tracing, compiling, packing weights and the first run.
    std::vector<OpTime> ops;       ///< One for each node, by NodeId. Copies and layout changes are not in these.
    std::vector<TimedStep> steps;  ///< In run order, each with its median time.
    /// Hardware, threads, precision and input shapes.
    std::vector<std::pair<std::string, std::string>> conditions;
};

struct ProfileOptions {
    RunOptions run{};
    int runs = 0;  ///< 0 repeats until the median is stable.
};

Profile profileNet(const GraphPtr& graph, const Schedule& schedule, const NamedTensors& inputs,
                   const ProfileOptions& options = {}, const Progress& progress = {});

}  // namespace kerf
