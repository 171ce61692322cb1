// Weights of the same type and elements become one. Only weights whose type some other has are read.

#include <map>
#include <unordered_map>

#include "engine/base/text.h"
#include "engine/transform/passes/passes.h"

namespace kerf::passes {
namespace {

size_t hashOf(const WeightPtr& weight, RewriteSession& session) {
    const auto [entry, isNew] = session.weightHashes.try_emplace(weight);
    if (!isNew) return entry->second;
    // The start tells most weights apart, and equal ones are compared in full anyway.
    constexpr int64_t maxBytes = 1 << 16;
    const Tensor tensor = weight->load();
    return entry->second = std::hash<std::string_view>()(
               {reinterpret_cast<const char*>(tensor.raw()), size_t(std::min(tensor.bytes(), maxBytes))});
}

/// `values` have one hash.
void share(Rewriter& rewriter, const std::vector<ValueId>& values) {
    const Graph& graph = rewriter.net().graph();
    const Weight& first = *graph.values[values[0]].weight;
    const Tensor elements = first.load();
    PatchBuilder builder(rewriter);
    const ValueId kept = builder.use(values[0]);
    for (const ValueId value : values | std::views::drop(1)) {
        const Weight& other = *graph.values[value].weight;
        if (other.type() == first.type() && other.load() == elements) builder.replace(value, kept);
    }
    const int64_t count = std::ssize(builder.patch().replacements);
    if (count == 0) return;
    const std::string summary = fmt::format("Shared the weight \"{}\" in place of {}", graph.values[values[0]].name,
                                            counted(count, "equal one"));
    if (builder.commit({}, summary) && elements.size() <= maxTinyElements) ++rewriter.session().finalRewrites;
}

}  // namespace

void shareWeights(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    const Graph& graph = net.graph();
    std::map<std::pair<DType, Ints>, std::vector<ValueId>> byType;
    for (size_t index = 0; index < graph.values.size(); ++index) {
        const auto id = ValueId(index);
        const WeightPtr& weight = graph.values[id].weight;
        if (!weight || !net.isConstant(id) || net.isPinned(id) || net.readers().isOutput(id)) continue;
        if (elementSize(weight->type().dtype) > 0)
            byType[{weight->type().dtype, toInts(weight->type().shape)}].push_back(id);
    }
    for (const auto& [type, values] : byType) {
        if (values.size() < 2) continue;
        std::unordered_map<size_t, size_t> groupOf;
        std::vector<std::vector<ValueId>> groups;
        for (const ValueId value : values) {
            const auto [entry, isNew] =
                groupOf.try_emplace(hashOf(graph.values[value].weight, rewriter.session()), groups.size());
            (isNew ? groups.emplace_back() : groups[entry->second]).push_back(value);
        }
        for (const std::vector<ValueId>& group : groups) {
            if (group.size() > 1) share(rewriter, group);
        }
    }
}

}  // namespace kerf::passes
