#pragma once

#include <string>
#include <vector>

#include "engine/base/json.h"
#include "engine/base/stopwatch.h"
#include "engine/ir/graph/tensor_type.h"

namespace kerf::ort {

/// Positions in Trace::kernels, in the order in which they ran.
using KernelList = std::vector<size_t>;

/// One node of the graph that ONNX Runtime ran, which its optimizer may have made from several of ours.
struct Kernel {
    struct Run {
        Milliseconds time{};  ///< Over all its calls, with the kernels inside it.
        int64_t calls = 0;
        const Json* details = nullptr;  ///< The "args" of its first call.
    };
    std::string name, type, provider;
    int64_t index = -1;  ///< The runtime numbers the nodes of each graph from 0, and then those that it makes.
    bool isNested = false;
    std::vector<Run> runs{};
    /// What ran inside: the body of a loop, or each branch that was taken.
    std::vector<KernelList> bodies{};

    /// `key` is "input_type_shape" or "output_type_shape". Weights that the kernel has packed are left out.
    std::vector<TensorType> tensors(const char* key, size_t run) const;
    /// The runtime calls a node that has no name by its type and index.
    bool isUnnamed() const { return name == fmt::format("{}_{}", type, index); }
};

/// A profile of ONNX Runtime. It points into the JSON that it was read from.
struct Trace {
    std::vector<Kernel> kernels;  ///< In the order in which they first started.
    KernelList topLevel;
    size_t runCount = 0;
    std::vector<Milliseconds> runTimes;  ///< Empty where the file has no whole runs.
    Milliseconds setup{};
    bool hasGpuTimes = false;
    Milliseconds strayGpuTime{};  ///< In all runs, of GPU kernels that belong to no node.
};

Trace readTrace(const Json& events);

}  // namespace kerf::ort
