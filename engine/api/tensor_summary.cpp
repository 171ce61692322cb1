#include "engine/api/tensor_summary.h"

#include "engine/base/json.h"
#include "engine/ir/graph/stored_tensor.h"

namespace kerf {

TensorSummary summarize(std::string name, const Tensor& tensor, bool withHistogram, const Progress& progress) {
    constexpr int bins = 48;
    TensorSummary summary{std::move(name), tensor.type()};
    if (elementSize(tensor.dtype()) == 0) return summary;
    const TensorStatistics& statistics = summary.statistics = statisticsOf(tensor, progress);
    if (withHistogram) summary.histogram = histogramOf(tensor, statistics.lowest, statistics.highest, bins, progress);
    return summary;
}

std::vector<TensorSummary> summarizeWeights(const Graph& graph, const Progress& progress) {
    std::vector<TensorSummary> summaries;
    for (ValueId id{0}; id < std::ssize(graph.values); id = ValueId(id + 1)) {
        if (const WeightPtr weight = storedTensorOf(graph, id))
            summaries.emplace_back(summarize(graph.values[id].name, weight->load(), true, progress)).value = id;
    }
    return summaries;
}

const TensorSummary* firstNotFinite(std::span<const TensorSummary> summaries) {
    const auto found = std::ranges::find_if_not(summaries, &TensorStatistics::allFinite, &TensorSummary::statistics);
    return found == summaries.end() ? nullptr : &*found;
}

Json toJson(std::span<const TensorSummary> summaries) {
    Json json{{"statistics", Json::array()}, {"first_not_finite", nullptr}};
    for (const TensorSummary& summary : summaries) {
        const TensorStatistics& statistics = summary.statistics;
        const auto figure = [&](double value) { return statistics.finite > 0 ? Json(value) : Json(); };
        json["statistics"].push_back({{"name", summary.name},
                                      {"type", toString(summary.type.dtype)},
                                      {"dims", *boundsOf(summary.type.shape)},
                                      {"lowest", figure(statistics.lowest)},
                                      {"highest", figure(statistics.highest)},
                                      {"mean", figure(statistics.mean)},
                                      {"deviation", figure(statistics.deviation)},
                                      {"zeros", statistics.zeros},
                                      {"nans", statistics.nans},
                                      {"infinities", statistics.infinities},
                                      {"histogram", summary.histogram}});
    }
    if (const TensorSummary* first = firstNotFinite(summaries))
        json["first_not_finite"] = {{"tensor", first->name}, {"element", first->statistics.firstNotFinite}};
    return json;
}

}  // namespace kerf
