// Of ops that have the same type, attributes and inputs, the first serves all. So does the first of several ops that
// give the same sizes, such as the Shapes of tensors that have one shape. Random and unknown ops are never merged.

#include <map>
#include <unordered_map>

#include "engine/transform/passes/passes.h"

namespace kerf::passes {
namespace {

bool sameData(const Attribute& a, const Attribute& b) {
    const WeightPtr* first = a.as<WeightPtr>();
    const WeightPtr* second = b.as<WeightPtr>();
    if (!first || !second) return !a.as<std::monostate>() && a.data == b.data;
    const TensorType& type = (*first)->type();
    return type == (*second)->type() && elementSize(type.dtype) > 0 && type.elements() == 1 &&
           (*first)->load() == (*second)->load();
}

bool hasAttributesOf(const Node& node, const Node& other) {
    return std::ranges::all_of(other.attributes, [&](const Attribute& attribute) {
        const Attribute* own = node.attribute(attribute.name);
        return attribute.name == "net_pos" || (own && sameData(*own, attribute));
    });
}

class DuplicateFinder {
public:
    explicit DuplicateFinder(Rewriter& rewriter)
        : m_rewriter(rewriter),
          m_net(rewriter.net()),
          m_graph(m_net.graph()),
          m_first(m_graph.values.size(), noValue) {}

    void visit(NodeId id) {
        const Node& node = m_graph.nodes[id];
        if (!m_rewriter.isFree(id) || !m_net.isRepeatable(id) || m_net.isConstant(node.outputs[0]) ||
            m_net.targetOpset().isCopy(node))
            return;
        const Slot* slot = m_net.isRewritable(id) ? &m_net.program().slots[m_net.slot(node.outputs[0])] : nullptr;
        if (slot && slot->contents) {
            const NodeId first =
                m_sizes.try_emplace(toString(slot->type) + toString(*slot->contents), id).first->second;
            if (first != id) merge(id, first);
            return;
        }
        std::vector<NodeId>& alike = m_nodes[hashOf(node)];
        const auto twin =
            std::ranges::find_if(alike, [&](NodeId other) { return areTwins(node, m_graph.nodes[other]); });
        if (twin != alike.end()) return merge(id, *twin);
        if (alike.size() < maxChainLength) alike.push_back(id);
    }

private:
    /// The first value that is known to be the same.
    ValueId firstLike(ValueId value) {
        if (value == noValue) return noValue;
        if (m_first[value] != noValue) return m_first[value];
        const bool isTiny = m_net.isConstant(value) && m_net.type(value)->elements().value() <= maxTinyElements;
        const std::optional<Tensor> tensor = isTiny ? m_net.small(m_net.slot(value)) : std::nullopt;
        if (!tensor || m_net.type(value)->quantization) return m_first[value] = value;
        std::string bytes(reinterpret_cast<const char*>(tensor->raw()), tensor->bytes());
        return m_first[value] =
                   m_constants.try_emplace({tensor->dtype(), tensor->dims(), std::move(bytes)}, value).first->second;
    }

    /// Constants count only where there are no other inputs, since most are then never read.
    size_t hashOf(const Node& node) {
        size_t hash = std::hash<std::string>()(node.type);
        const bool readsData = !node.inputs.empty() && !m_net.isConstant(node.inputs[0]);
        for (const ValueId input : node.inputs) {
            if (!readsData || !m_net.isConstant(input)) hash = hash * 1'000'003 + size_t(firstLike(input));
        }
        return hash;
    }

    bool areTwins(const Node& a, const Node& b) {
        const auto sameInput = [&](ValueId x, ValueId y) { return firstLike(x) == firstLike(y); };
        const auto bothThere = [](ValueId x, ValueId y) { return (x == noValue) == (y == noValue); };
        return a.type == b.type && a.domain == b.domain && std::ranges::equal(a.outputs, b.outputs, bothThere) &&
               hasAttributesOf(a, b) && hasAttributesOf(b, a) && std::ranges::equal(a.inputs, b.inputs, sameInput);
    }

    void merge(NodeId duplicate, NodeId first) {
        const std::vector<ValueId>& outputs = m_graph.nodes[duplicate].outputs;
        const std::vector<ValueId>& kept = m_graph.nodes[first].outputs;
        if (!m_rewriter.isFree(first)) return;
        PatchBuilder builder(m_rewriter);
        for (size_t i = 0; i < outputs.size(); ++i) {
            if (!m_net.isUsed(outputs[i])) continue;
            // Two outputs need two ops. One of them may as well be a copy, but several copies would be more ops.
            const bool mayCopy = outputs.size() == 1 && m_net.readers().isOutput(kept[i]);
            if (m_net.isPinned(kept[i]) || (!mayCopy && !m_rewriter.canForward(outputs[i], kept[i]))) return;
            builder.replace(outputs[i], builder.use(kept[i]));
        }
        if (builder.patch().replacements.empty()) return;
        builder.patch().survivor = first;
        const std::string summary = fmt::format("Merged {} into {}, which gives the same", m_graph.describe(duplicate),
                                                m_graph.describe(first));
        if (!builder.commit({duplicate}, summary)) return;
        for (size_t i = 0; i < outputs.size(); ++i) {
            if (m_net.isUsed(outputs[i])) m_first[outputs[i]] = kept[i];
        }
    }

    Rewriter& m_rewriter;
    const GraphAnalysis& m_net;
    const Graph& m_graph;
    std::vector<ValueId> m_first;
    std::map<std::tuple<DType, Ints, std::string>, ValueId> m_constants;
    std::unordered_map<std::string, NodeId> m_sizes;
    std::unordered_map<size_t, std::vector<NodeId>> m_nodes;
};

}  // namespace

void mergeDuplicates(Rewriter& rewriter) {
    DuplicateFinder finder(rewriter);
    for (size_t id = 0; id < rewriter.net().graph().nodes.size(); ++id) finder.visit(NodeId(id));
}

}  // namespace kerf::passes
