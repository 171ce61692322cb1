#include "engine/runtime/check/evidence.h"

#include "engine/ir/graph/tensor_statistics.h"

namespace kerf {

Evidence::Evidence(ShapesPtr shapes, std::vector<ValueId> results)
    : m_shapes(std::move(shapes)),
      m_graph(*m_shapes->graph),
      m_results(std::move(results)),
      m_feedsResults(opsFeeding(m_results, {})),
      m_levels(m_graph.values.size()) {
    std::ranges::sort(m_results);
}

bool Evidence::dependsOnData(ValueId value) const {
    const SlotId slot = m_shapes->slots[value];
    return slot == noSlot ? !m_graph.values[value].weight : !m_shapes->program.slots[slot].followsFromShapes;
}

std::vector<bool> Evidence::opsFeeding(std::span<const ValueId> values, std::span<const ValueId> hiddenBy) const {
    std::vector<bool> isReached(m_graph.values.size());
    const auto reach = [&](ValueId value) { isReached[value] = hiddenBy.empty() || hiddenBy[value] == noValue; };
    std::ranges::for_each(values, reach);
    std::vector<bool> feeds(m_graph.nodes.size());
    for (size_t id = feeds.size(); id-- > 0;) {
        const Node& node = m_graph.nodes[id];
        bool passesData = false;
        for (const ValueId output : node.outputs) {
            if (output == noValue || !isReached[output]) continue;
            feeds[id] = true;
            passesData = passesData || dependsOnData(output);
        }
        for (const ValueId read : feeds[id] ? node.reads() : std::vector<ValueId>()) {
            if (passesData || !dependsOnData(read)) reach(read);
        }
    }
    return feeds;
}

std::vector<ValueId> Evidence::innerTensors() const {
    constexpr size_t maxTensors = 4096;
    double bytesLeft = 8e6;
    std::vector<bool> isListed(m_graph.values.size());
    for (const ValueId result : m_results) isListed[result] = true;
    std::vector<ValueId> values;
    for (size_t id = m_feedsResults.size(); id-- > 0 && values.size() < maxTensors;) {
        const Node& node = m_graph.nodes[id];
        const auto isData = [&](ValueId value) { return value != noValue && dependsOnData(value); };
        if (!m_feedsResults[id] || std::ranges::none_of(node.outputs, isData)) continue;
        for (const ValueId value : node.inputs) {
            if (!isData(value) || isListed[value] || m_graph.values[value].producer == noNode) continue;
            const TensorType* type = m_shapes->type(value);
            const double bytes = type ? estimate(type->bytes()).value : 0;
            if ((type && elementSize(type->dtype) == 0) || bytes > bytesLeft) continue;
            bytesLeft -= bytes;
            isListed[value] = true;
            values.push_back(value);
        }
    }
    std::ranges::reverse(values);
    return values;
}

bool Evidence::add(ValueId value, const Tensor& tensor) {
    if (m_levels[value] == Level::Varied) return false;
    const auto levelOf = [&] {
        const bool isResult = std::ranges::binary_search(m_results, value);
        if (elementSize(tensor.dtype()) == 0) return isResult ? Level::NoArray : Level::Varied;
        if (!dependsOnData(value)) return Level::Varied;
        if (tensor.size() == 0) return Level::Empty;
        // Only a result's NaNs matter, so for an inner tensor its first elements are usually enough.
        const TensorStatistics start =
            statisticsOf({tensor.dtype(), {std::min<int64_t>(tensor.size(), 4096)}, tensor.storage()});
        if (!isResult && start.lowest != start.highest) return Level::Varied;
        const TensorStatistics statistics = statisticsOf(tensor);
        if (statistics.finite == 0) return Level::NotFinite;
        const double lowest = statistics.lowest;
        // One number is informative, unless it is one that ops saturate at.
        const bool isSaturated = lowest == 0 || (std::abs(lowest) == 1 && !isInteger(tensor.dtype()));
        const bool isUniform = tensor.size() == 1 ? isSaturated : lowest == statistics.highest;
        if (isUniform && statistics.infinities == 0 && m_constants.emplace(value, lowest).first->second == lowest)
            return Level::Constant;
        return statistics.nans > 0 ? Level::PartlyNan : Level::Varied;
    };
    const Level level = levelOf();
    const bool addsEvidence = level > m_levels[value] && level > Level::Constant;
    m_levels[value] = std::max(m_levels[value], level);
    return addsEvidence;
}

Evidence::Coverage Evidence::coverage(std::span<const ValueId> compared) const {
    Coverage coverage{std::vector(m_graph.values.size(), noValue)};
    std::vector<ValueId>& hiddenBy = coverage.hiddenBy;
    const auto isUninformative = [&](ValueId value) {
        return m_levels[value] != Level::Unseen && m_levels[value] <= Level::Constant;
    };
    for (const ValueId result : m_results) hiddenBy[result] = isUninformative(result) ? result : noValue;
    for (const Node& node : m_graph.nodes) {
        // A bias added to a dead Relu's result varies from element to element, but not with the input.
        std::vector<ValueId> data = node.reads();
        std::erase_if(data, [&](ValueId read) { return !dependsOnData(read); });
        const auto isHidden = [&](ValueId read) { return hiddenBy[read] != noValue; };
        const ValueId inherited = !data.empty() && std::ranges::all_of(data, isHidden) ? hiddenBy[data[0]] : noValue;
        for (const ValueId output : node.outputs) {
            if (output != noValue && dependsOnData(output))
                hiddenBy[output] = isUninformative(output) ? output : inherited;
        }
    }
    coverage.isUnchecked = opsFeeding(compared, hiddenBy);
    for (size_t id = 0; id < m_feedsResults.size(); ++id)
        coverage.isUnchecked[id] = m_feedsResults[id] && !coverage.isUnchecked[id];
    return coverage;
}

std::string Evidence::explain(ValueId value, const Coverage& coverage) const {
    const ValueId cause = coverage.hiddenBy[value];
    const std::string& name = m_graph.values[value].name;
    const std::string subject =
        cause == value ? fmt::format("\"{}\"", name)
                       : fmt::format("\"{}\" follows from \"{}\", which", name, m_graph.values[cause].name);
    if (m_levels[cause] == Level::NoArray) return subject + " is no array, so Kerf cannot compare it";
    return fmt::format("{} is {} on every input that was tried", subject,
                       m_levels[cause] == Level::Empty       ? "empty"
                       : m_levels[cause] == Level::NotFinite ? "NaN or infinite"
                                                             : "constant");
}

std::string Evidence::explain(NodeId node, const Coverage& coverage) const {
    std::vector<bool> follows(m_graph.values.size());
    for (size_t id = node; id < m_graph.nodes.size(); ++id) {
        const Node& later = m_graph.nodes[id];
        const auto isDownstream = [&](ValueId read) { return bool(follows[read]); };
        if (!m_feedsResults[id] || (id != node && std::ranges::none_of(later.reads(), isDownstream))) continue;
        for (const ValueId output : later.outputs) {
            if (output == noValue) continue;
            if (coverage.hiddenBy[output] != noValue) return explain(output, coverage);
            follows[output] = true;
        }
    }
    return m_graph.describe(node) + " feeds no tensor that was compared";
}

}  // namespace kerf
