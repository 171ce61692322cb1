#pragma once

#include "engine/api/report.h"
#include "engine/ir/graph/tensor_statistics.h"

namespace kerf {

struct TensorSummary {
    std::string name;
    TensorType type;
    ValueId value = noValue;
    TensorStatistics statistics{};  ///< All zero where the elements are no numbers.
    Ints histogram{};               ///< In equal bins, from the lowest finite element to the highest.
};

TensorSummary summarize(std::string name, const Tensor& tensor, bool withHistogram, const Progress& progress = {});
/// Reads each weight of the top-level net in turn.
std::vector<TensorSummary> summarizeWeights(const Graph& graph, const Progress& progress = {});
/// Null if every element is finite.
const TensorSummary* firstNotFinite(std::span<const TensorSummary> summaries);
/// `statistics` and `first_not_finite`.
Json toJson(std::span<const TensorSummary> summaries);

}  // namespace kerf
