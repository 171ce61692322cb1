#pragma once

#include <limits>

#include "engine/api/run_setup.h"
#include "engine/api/tensor_summary.h"

/// Running a net once, and capturing its tensors.
namespace kerf {

struct RunRequest {
    enum class Summaries {
        None,
        Brief,  ///< The statistics of each input, and of each tensor that an op makes.
        Full,   ///< Also their histograms, and the blobs in scopes.
    };
    RunSettings settings{};
    std::vector<std::string> tensors{};  ///< To give besides the net's outputs.
    bool givesAll = false;               ///< Every array that an op makes, under its SSA name.
    Summaries summaries = Summaries::None;
    bool keepsAll = false;  ///< In RunResult::values. Summaries alone need only a few tensors in memory at a time.
    double maxBytes = std::numeric_limits<double>::infinity();  ///< For keeping every tensor.
};

struct RunResult {
    GraphPtr graph;  ///< The snapshot's.
    NamedTensors inputs{};
    NamedTensors outputs{};
    Tensors values{};                        ///< By ValueId: all that the run kept.
    std::vector<TensorSummary> summaries{};  ///< In the order in which the tensors were made.
    Notes notes{};
};

RunResult runOnce(const Snapshot& snapshot, const RunRequest& request, const Progress& progress = {});
Json toJson(const RunResult& result);

struct ScopeBlob {
    std::string label;  ///< "Iteration 2: y"
    Tensor tensor;
};

/// What each workspace of a scope held after a run, scopes inside it included. Empty for any other tensor.
std::vector<ScopeBlob> blobsInScope(const Tensor& handle);

}  // namespace kerf
