#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/executor.h"

namespace kerf {

struct TimeStats {
    Milliseconds median{};
    Milliseconds p95{};
    Milliseconds spread{};  ///< Between the quartiles.
    int runs = 0;
};

/// Of at least one time.
TimeStats statsOf(std::vector<Milliseconds> times);

/// The time of one node of the user's net. A fused step's time is shared among its nodes.
struct OpTime {
    NodeId node = noNode;
    std::string name;
    std::string type;
    std::string device;
    Milliseconds time{};
    /// At the sizes that ran. Nothing where those do not settle them.
    std::optional<double> flops{};
    std::optional<double> bytes{};

    void setCost(const Cost& cost);
};

/// An op in the body of a loop, over all its calls in one run. The loop's own time includes it.
struct NestedOpTime {
    std::string name;
    std::string type;
    int64_t calls = 0;
    Milliseconds time{};
};

struct Profile {
    TimeStats total;               ///< With per-op timing off.
    Milliseconds setup{};          ///< Tracing, compiling, packing weights and the first run.
    std::vector<OpTime> ops;       ///< One for each node, by NodeId. Copies and layout changes are not in these.
    std::vector<TimedStep> steps;  ///< In run order, each with its median time.
    /// Hardware, threads, precision and input shapes.
    std::vector<std::pair<std::string, std::string>> conditions;
    std::vector<NestedOpTime> nested{};
    /// Of a profile from a file: the steps that fit no op of the net.
    std::vector<std::pair<std::string, Milliseconds>> unmatched{};
    /// The shapes of the inputs that ran, as far as they are known.
    ShapeHints inputShapes{};
};

struct ProfileOptions {
    RunOptions run{};
    int runs = 0;  ///< 0 repeats until the median is stable.
};

Profile profileNet(const GraphPtr& graph, const Schedule& schedule, const NamedTensors& inputs,
                   const ProfileOptions& options = {}, const Progress& progress = {});

/// An entry for each node, with no time or device. Shapes give the FLOPs and bytes too.
std::vector<OpTime> untimedOps(const Graph& graph);
std::vector<OpTime> untimedOps(const Shapes& shapes);
/// Shares each computing step among its ops. An op that ran on several devices gets the one where it spent the most.
void addStepTimes(const std::vector<TimedStep>& steps, std::vector<OpTime>& ops);

}  // namespace kerf
