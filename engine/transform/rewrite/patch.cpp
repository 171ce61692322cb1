#include "engine/transform/rewrite/patch.h"

#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace kerf {
namespace {

template <class Change>
void changeReads(Node& node, const Change& change) {
    for (auto* values : {&node.inputs, &node.captures}) {
        for (ValueId& value : *values) value = value == noValue ? noValue : change(value);
    }
}

void removeRepeats(std::vector<ValueId>& values) {
    std::unordered_set<ValueId> seen;
    std::erase_if(values, [&](ValueId value) { return !seen.insert(value).second; });
}

GraphPtr withCaptureNames(const GraphPtr& net, const CaptureNames& names) {
    CaptureNames own;
    for (const ValueId capture : net->captures) {
        if (const auto found = names.find(net->values[capture].source); found != names.end()) own.insert(*found);
    }
    if (own.empty()) return net;
    const auto graph = std::make_shared<Graph>(*net);
    std::unordered_map<std::string, ValueId> firstOfName;
    std::unordered_map<ValueId, ValueId> merged;
    for (const ValueId capture : graph->captures) {
        Value& value = graph->values[capture];
        if (const auto found = own.find(value.source); found != own.end()) value.name = value.source = found->second;
        merged[capture] = firstOfName.try_emplace(value.source, capture).first->second;
    }
    const auto resolve = [&](ValueId value) { return merged.contains(value) ? merged.at(value) : value; };
    for (Node& node : graph->nodes) {
        changeReads(node, resolve);
        if (node.captures.empty()) continue;
        removeRepeats(node.captures);
        renameCaptures(node, own);
    }
    std::ranges::transform(graph->outputs, graph->outputs.begin(), resolve);
    std::erase_if(graph->captures, [&](ValueId capture) { return merged.at(capture) != capture; });
    return graph;
}

bool hasPatches(const PatchTree& tree, size_t limit) {
    return (!tree.patches.empty() && tree.patches[0].sequence < limit) ||
           std::ranges::any_of(tree.nested, [&](const auto& nested) { return hasPatches(nested.tree, limit); });
}

class Patcher {
public:
    Patcher(const Graph& base, const PatchTree& tree, const TargetOpset& targetOpset, size_t limit, bool isNested)
        : m_base(base), m_tree(tree), m_opset(targetOpset), m_limit(limit), m_isNested(isNested), m_work(base) {
        m_alias.assign(base.values.size(), noValue);
        for (size_t id = 0; id < base.nodes.size(); ++id) {
            m_entries.push_back({.position = int(id), .stays = tree.stays[id], .from = &base, .original = NodeId(id)});
        }
        const auto patches =
            std::span(tree.patches.begin(), std::ranges::lower_bound(tree.patches, limit, {}, &Patch::sequence));
        for (const Patch& patch : patches) {
            if (patch.edit) patch.edit(m_work);
        }
        for (const Patch& patch : patches) add(patch);
        for (const PatchTree::Nested& nested : tree.nested) patchNested(nested);
        nameOutputs();
        for (size_t id = 0; id < m_entries.size(); ++id) rewire(NodeId(id));
        m_order = liveNodes();
        compact();
    }

    GraphPtr takeGraph() { return std::make_shared<const Graph>(std::move(m_result)); }

    Origins originsFrom(const Origins& before) const {
        Origins origins;
        origins.reserve(m_order.size());
        for (const NodeId id : m_order) {
            const Entry& entry = m_entries[id];
            origins.push_back(entry.from == &m_base && entry.matched.empty() ? before[id]
                                                                             : joinedOrigins(before, entry.matched));
        }
        return origins;
    }

private:
    /// What goes with each node of m_work.
    struct Entry {
        int position = 0;  ///< It runs at the place of this node of the base.
        bool stays = false;
        bool isRemoved = false;
        const Graph* from = nullptr;  ///< Its captures had the names that they have in this graph.
        NodeId original = noNode;
        std::vector<NodeId> matched{};
        std::vector<ValueId> hoisted{};
    };

    void add(const Patch& patch) {
        std::vector<ValueId> ids = patch.homes;
        for (size_t local = 0; local < ids.size(); ++local) {
            const Value& value = patch.body.values[local];
            if (ids[local] == noValue) ids[local] = m_work.addValue(value);
            if (value.producer == noNode && !value.weight) continue;
            m_work.values[ids[local]].weight = value.weight;
            m_work.values[ids[local]].producer = noNode;
        }
        for (size_t local = 0; local < ids.size(); ++local) {
            const Value& value = patch.body.values[local];
            if (value.producer != noNode || value.weight)
                m_work.values[ids[local]].overwrites = value.overwrites == noValue ? noValue : ids[value.overwrites];
        }
        int position = int(m_base.nodes.size());
        for (const auto& [old, fresh] : patch.replacements) {
            if (ids[fresh] != old) m_alias[old] = ids[fresh];
            const NodeId producer = m_base.values[old].producer;
            position = std::min<int>(position, producer);
            if (producer != noNode) m_entries[producer].isRemoved = true;
        }
        for (const NodeId node : patch.removed) {
            position = std::min<int>(position, node);
            m_entries[node].isRemoved = true;
        }
        if (patch.survivor != noNode) {
            std::vector<NodeId>& matched = m_entries[patch.survivor].matched;
            if (matched.empty()) matched.push_back(patch.survivor);
            matched.insert(matched.end(), patch.matched.begin(), patch.matched.end());
        }
        for (size_t local = 0; local < patch.body.nodes.size(); ++local) {
            Node node = patch.body.nodes[local];
            changeReads(node, [&](ValueId value) { return ids[value]; });
            for (ValueId& value : node.outputs) value = value == noValue ? noValue : ids[value];
            m_work.addNode(std::move(node));
            m_entries.push_back({position, patch.keepsBody, false, &patch.body, NodeId(local), patch.matched});
        }
    }

    void patchNested(const PatchTree::Nested& nested) {
        if (!hasPatches(nested.tree, m_limit)) return;
        Attribute& attribute = m_work.nodes[nested.owner].attributes[nested.attribute];
        Patcher inner(**attribute.as<GraphPtr>(), nested.tree, m_opset, m_limit, true);
        for (Value& weight : inner.m_hoisted)
            m_entries[nested.owner].hoisted.push_back(m_work.addValue(std::move(weight)));
        attribute = {attribute.name, inner.takeGraph()};
    }

    ValueId resolve(ValueId value) {
        const auto next = [&](ValueId id) { return id < m_alias.size() ? m_alias[id] : noValue; };
        ValueId target = value;
        while (next(target) != noValue) target = next(target);
        while (value != target) value = std::exchange(m_alias[value], target);
        return target;
    }

    /// An output that has become another value hands that its name, or else is copied from it.
    void nameOutputs() {
        std::unordered_map<ValueId, ValueId> done;
        std::unordered_set<ValueId> taken;
        for (ValueId& output : m_work.outputs) {
            const ValueId target = resolve(output);
            if (target == output) continue;
            const auto [entry, isFirst] = done.try_emplace(output, target);
            const bool isRenamable = m_work.values[target].producer != noNode &&
                                     (target >= m_base.values.size() || m_tree.isRenamable[target]);
            if (isFirst) {
                if (!isRenamable || !taken.insert(target).second) entry->second = addCopy(target, output);
                const Value& name = m_work.values[output];
                Value& heir = m_work.values[entry->second];
                heir = {
                    name.name,          name.source,     heir.producer, nullptr, name.declared, name.declaredIsExample,
                    name.declaredDType, heir.overwrites, name.record};
            }
            output = entry->second;
        }
    }

    ValueId addCopy(ValueId source, ValueId output) {
        const NodeId producer = m_base.values[output].producer;
        Entry& entry = m_entries.emplace_back(Entry{.position = int(m_base.nodes.size())});
        if (producer != noNode) entry.matched.push_back(producer);
        return m_opset.makeEmitter(m_work)->copy(source);
    }

    void rewire(NodeId id) {
        const Entry& entry = m_entries[id];
        Node& node = m_work.nodes[id];
        if (entry.isRemoved) return;
        changeReads(node, [&](ValueId value) { return resolve(value); });
        if (node.captures.empty() && entry.hoisted.empty()) return;
        CaptureNames names;
        for (size_t i = 0; i < node.captures.size(); ++i) {
            const std::string& before = entry.from->values[entry.from->nodes[entry.original].captures[i]].source;
            const std::string& after = m_work.values[node.captures[i]].source;
            if (before != after) names[before] = after;
        }
        renameCaptures(node, names);
        node.captures.insert(node.captures.end(), entry.hoisted.begin(), entry.hoisted.end());
        removeRepeats(node.captures);
        if (m_opset.rules->opensNestedNets(node)) dropUnreadCaptures(node);
    }

    void dropUnreadCaptures(Node& node) const {
        std::unordered_set<std::string_view> read;
        for (const Attribute& attribute : node.attributes) {
            const GraphPtr* net = attribute.as<GraphPtr>();
            if (!net) continue;
            for (const ValueId capture : (*net)->captures) read.insert((*net)->values[capture].source);
        }
        std::erase_if(node.captures, [&](ValueId value) { return !read.contains(m_work.values[value].source); });
    }

    /// In the order in which they run. Also fills m_isLive.
    std::vector<NodeId> liveNodes() {
        std::vector<NodeId> order;
        for (size_t id = 0; id < m_entries.size(); ++id) {
            if (!m_entries[id].isRemoved) order.push_back(NodeId(id));
        }
        std::ranges::stable_sort(order, {}, [&](NodeId id) { return m_entries[id].position; });
        m_isLive.resize(m_work.values.size());
        for (const auto* values : {&m_work.inputs, &m_work.outputs}) {
            for (const ValueId value : *values) m_isLive[value] = true;
        }
        std::vector<NodeId> live;
        for (const NodeId id : std::views::reverse(order)) {
            const Node& node = m_work.nodes[id];
            const auto isLive = [&](ValueId value) { return value != noValue && m_isLive[value]; };
            if (!m_entries[id].stays && std::ranges::none_of(node.outputs, isLive)) continue;
            live.push_back(id);
            for (const auto* values : {&node.inputs, &node.captures, &node.outputs}) {
                for (const ValueId value : *values) {
                    if (value != noValue) m_isLive[value] = true;
                }
            }
        }
        std::ranges::reverse(live);
        return live;
    }

    void compact() {
        m_result = {.name = m_work.name, .record = m_work.record};
        m_result.values.reserve(std::ranges::count(m_isLive, true));
        m_result.nodes.reserve(m_order.size());
        std::vector<ValueId> ids(m_work.values.size(), noValue);
        for (size_t id = 0; id < ids.size(); ++id) {
            if (m_isLive[id]) ids[id] = m_result.addValue(std::move(m_work.values[id]));
        }
        const auto moved = [&](ValueId value) { return value == noValue ? noValue : ids[value]; };
        for (Value& value : m_result.values) value.overwrites = moved(value.overwrites);
        for (const NodeId id : m_order) {
            Node& node = m_work.nodes[id];
            changeReads(node, moved);
            std::ranges::transform(node.outputs, node.outputs.begin(), moved);
            m_result.addNode(std::move(node));
        }
        for (const auto list : {&Graph::inputs, &Graph::outputs, &Graph::captures}) {
            std::ranges::transform(m_work.*list, std::back_inserter(m_result.*list), moved);
        }
        std::erase(m_result.captures, noValue);
        if (m_isNested && m_opset.dialect->traits().hasInitNet) hoistWeights();
        if (m_work.nodes.size() > m_base.nodes.size()) keepNodeNamesUnique();
    }

    /// Only the init net can make a weight, so a nested net captures it.
    void hoistWeights() {
        for (size_t id = 0; id < m_result.values.size(); ++id) {
            if (!m_result.values[id].weight) continue;
            m_hoisted.push_back(m_result.values[id]);
            m_result.values[id].weight = nullptr;
            m_result.captures.push_back(ValueId(id));
        }
    }

    /// ONNX Runtime refuses a net in which two nodes have one name.
    void keepNodeNamesUnique() {
        std::unordered_set<std::string_view> names;
        for (const bool isNew : {false, true}) {
            for (size_t i = 0; i < m_order.size(); ++i) {
                std::string& name = m_result.nodes[i].name;
                if (name.empty() || (m_order[i] >= m_base.nodes.size()) != isNew) continue;
                while (!names.insert(name).second && isNew) name += '_';
            }
        }
    }

    const Graph& m_base;
    const PatchTree& m_tree;
    TargetOpset m_opset;
    size_t m_limit;
    bool m_isNested;
    Graph m_work;  ///< The base with every patch's nodes and values after its own.
    std::vector<Entry> m_entries;
    std::vector<ValueId> m_alias;
    std::vector<bool> m_isLive;
    std::vector<NodeId> m_order;
    Graph m_result;
    std::vector<Value> m_hoisted;
};

}  // namespace

PatchedNet applyPatches(const PatchedNet& net, const PatchTree& tree, const TargetOpset& targetOpset, size_t limit) {
    if (!hasPatches(tree, limit)) return net;
    Patcher patcher(*net.graph, tree, targetOpset, limit, false);
    return {patcher.takeGraph(), patcher.originsFrom(net.origins)};
}

std::vector<NodeId> joinedOrigins(const Origins& origins, std::span<const NodeId> nodes) {
    std::vector<NodeId> joined;
    for (const NodeId node : nodes) joined.insert(joined.end(), origins[node].begin(), origins[node].end());
    std::ranges::sort(joined);
    joined.erase(std::unique(joined.begin(), joined.end()), joined.end());
    return joined;
}

void renameCaptures(Node& node, const CaptureNames& names) {
    for (Attribute& attribute : node.attributes) {
        const GraphPtr* net = attribute.as<GraphPtr>();
        if (!net) continue;
        if (GraphPtr renamed = withCaptureNames(*net, names); renamed != *net)
            attribute = {attribute.name, std::move(renamed)};
    }
}

}  // namespace kerf
