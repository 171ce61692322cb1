#include "engine/transform/passes/region.h"

namespace kerf::passes {

std::optional<Region> regionOf(const Rewriter& rewriter, SlotId input, NodeId last) {
    constexpr size_t maxOps = 24;
    const GraphAnalysis& net = rewriter.net();
    Region region{.nodes = {last}};
    const auto isInside = [&](NodeId node) { return std::ranges::count(region.nodes, node) > 0; };
    for (size_t next = 0; next < region.nodes.size(); ++next) {
        for (const ValueId value : net.graph().nodes[region.nodes[next]].reads()) {
            if (net.slot(value) == input) region.input = value;
            if (net.slot(value) == input || net.program().slots[net.slot(value)].constant) continue;
            const NodeId node = net.producer(value);
            if (!net.isRewritable(node) || !rewriter.isFree(node) || region.nodes.size() > maxOps) return std::nullopt;
            if (!isInside(node)) region.nodes.push_back(node);
        }
    }
    for (const NodeId node : region.nodes | std::views::drop(1)) {
        const ValueId value = net.output(node);
        if (net.readers().isOutput(value) || !std::ranges::all_of(net.readers().of(value), isInside))
            return std::nullopt;
    }
    const bool fits =
        region.input != noValue && region.nodes.size() > 1 && *net.type(region.input) == *net.type(net.output(last));
    return fits ? std::optional(region) : std::nullopt;
}

}  // namespace kerf::passes
