#include "engine/transform/op_matching.h"

#include <array>
#include <limits>
#include <ranges>
#include <unordered_map>

#include "engine/base/running_job.h"

namespace kerf {
namespace {

using Keys = std::vector<size_t>;

size_t mix(size_t seed, size_t value) {
    return (seed ^ (value + 0x9E3779B97F4A7C15 + (seed << 6) + (seed >> 2))) * 0xFF51AFD7ED558CCD;
}

size_t hashOf(std::string_view text) { return std::hash<std::string_view>()(text); }

/// Hashes of each op and what is around it. None uses a name.
struct Signatures {
    Keys own;         ///< Type, attributes and the types of weights.
    Keys weights;     ///< Type and the elements of weights; 0 for an op that has none.
    Keys upstream;    ///< The op and all that feeds it.
    Keys downstream;  ///< The op and all that it feeds.
    Keys both;
    Keys names;  ///< The exception, for ops that nothing else tells apart.

    Signatures(const Graph& graph, WeightHashes& hashes) : downstream(graph.nodes.size()) {
        Keys values(graph.values.size());
        for (size_t i = 0; i < graph.inputs.size(); ++i) values[graph.inputs[i]] = i + 1;
        for (const Node& node : graph.nodes) {
            RunningJob::checkCancelled();
            describe(graph, node, hashes);
            size_t hash = own.back();
            for (const ValueId input : node.reads()) hash = mix(hash, values[input]);
            upstream.push_back(hash);
            for (size_t i = 0; i < node.outputs.size(); ++i) {
                if (node.outputs[i] != noValue) values[node.outputs[i]] = mix(hash, i);
            }
            names.push_back(mix(hashOf(node.type), hashOf(graph.label(NodeId(names.size())))));
        }
        // Sums, since readers come in no particular order.
        std::ranges::fill(values, 0);
        for (size_t i = 0; i < graph.outputs.size(); ++i) values[graph.outputs[i]] += i + 1;
        for (size_t id = graph.nodes.size(); id-- > 0;) {
            size_t hash = own[id];
            for (const ValueId output : graph.nodes[id].outputs)
                hash = mix(hash, output == noValue ? 0 : values[output]);
            downstream[id] = hash;
            for (const ValueId input : graph.nodes[id].reads()) values[input] += hash = mix(hash, 1);
        }
        std::ranges::transform(upstream, downstream, std::back_inserter(both), mix);
    }

private:
    void describe(const Graph& graph, const Node& node, WeightHashes& hashes) {
        size_t hash = mix(hashOf(node.type), hashOf(node.domain));
        size_t elements = 0;
        for (const Attribute& attribute : node.attributes) {
            hash += mix(hashOf(attribute.name), hashOf(toString(attribute)));
            if (const auto* weight = attribute.as<WeightPtr>()) elements = mix(elements, hashes.of(*weight));
        }
        for (const ValueId input : node.reads()) {
            const WeightPtr& weight = graph.values[input].weight;
            if (!weight) continue;
            hash = mix(hash, hashOf(toString(weight->type())));
            // Small constants repeat by chance.
            if (weight->type().elements().value() > 8) elements = mix(elements, hashes.of(weight));
        }
        own.push_back(hash);
        weights.push_back(elements == 0 ? 0 : mix(elements, hashOf(node.type)));
    }
};

class Matcher {
public:
    Matcher(const Graph& a, const Graph& b, WeightHashes& hashes)
        : m_a(a), m_b(b), m_signsA(a, hashes), m_signsB(b, hashes), m_readersB(b), m_skipped(b.values.size()) {
        m_result.afterOf.assign(a.nodes.size(), noNode);
        m_result.beforeOf.assign(b.nodes.size(), noNode);
        for (const auto list : {&Graph::inputs, &Graph::captures}) {
            const std::vector<int> positions = pairUp(a, a.*list, b, b.*list);
            for (size_t i = 0; i < positions.size(); ++i) {
                if (positions[i] >= 0) m_result.inputs[(a.*list)[i]] = (b.*list)[positions[i]];
            }
        }
    }

    /// From the surest evidence to the weakest.
    OpMatching run() {
        for (const auto keys :
             {&Signatures::both, &Signatures::weights, &Signatures::upstream, &Signatures::downstream})
            matchByKey(keys, true);
        spread();
        matchByKey(&Signatures::names, true);
        matchByKey(&Signatures::both, false);
        spread();
        return std::move(m_result);
    }

private:
    void match(NodeId a, NodeId b) {
        m_result.afterOf[a] = b;
        m_result.beforeOf[b] = a;
    }

    void matchByKey(Keys Signatures::* keys, bool onlyUnique) {
        RunningJob::checkCancelled();
        std::unordered_map<size_t, std::array<std::vector<NodeId>, 2>> buckets;
        const auto add = [&](const Keys& all, const std::vector<NodeId>& matches, size_t side) {
            for (size_t id = 0; id < all.size(); ++id) {
                if (matches[id] == noNode && all[id] != 0) buckets[all[id]][side].push_back(NodeId(id));
            }
        };
        add(m_signsA.*keys, m_result.afterOf, 0);
        add(m_signsB.*keys, m_result.beforeOf, 1);
        for (const auto& [key, sides] : buckets) {
            if (onlyUnique && (sides[0].size() != 1 || sides[1].size() != 1)) continue;
            for (size_t i = 0; i < std::min(sides[0].size(), sides[1].size()); ++i) match(sides[0][i], sides[1][i]);
        }
    }

    /// Matches the neighbours of matched ops: forwards past ops that only one net has, and then backwards.
    void spread() {
        RunningJob::checkCancelled();
        for (size_t id = 0; id < m_a.nodes.size(); ++id) {
            for (const ValueId input : m_a.nodes[id].reads()) {
                if (m_result.afterOf[id] != noNode) break;
                const ValueId anchor = anchorOf(input);
                const NodeId best = anchor == noValue ? noNode : bestAfter(anchor, NodeId(id));
                if (best != noNode) match(NodeId(id), best);
            }
        }
        const std::vector<int> outputs = pairUp(m_a, m_a.outputs, m_b, m_b.outputs);
        for (size_t i = 0; i < outputs.size(); ++i) {
            if (outputs[i] >= 0) matchMakers(m_a.outputs[i], m_b.outputs[outputs[i]]);
        }
        for (size_t id = m_a.nodes.size(); id-- > 0;) {
            if (m_result.afterOf[id] == noNode) continue;
            const std::vector<ValueId> first = m_a.nodes[id].reads();
            const std::vector<ValueId> second = m_b.nodes[m_result.afterOf[id]].reads();
            for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) matchMakers(first[i], second[i]);
        }
    }

    void matchMakers(ValueId first, ValueId second) {
        const NodeId a = m_a.values[first].producer;
        const NodeId b = m_b.values[second].producer;
        if (a != noNode && b != noNode && m_result.afterOf[a] == noNode && m_result.beforeOf[b] == noNode &&
            m_a.nodes[a].type == m_b.nodes[b].type)
            match(a, b);
    }

    /// The second net's counterpart of the value, or of the nearest one before it that has any.
    ValueId anchorOf(ValueId value) const {
        constexpr int maxSteps = 8;
        for (int step = 0; step < maxSteps && value != noValue; ++step) {
            const NodeId maker = m_a.values[value].producer;
            if (maker == noNode) return m_result.inputs.contains(value) ? m_result.inputs.at(value) : noValue;
            const Node& node = m_a.nodes[maker];
            if (const NodeId twin = m_result.afterOf[maker]; twin != noNode) {
                const size_t index = std::ranges::find(node.outputs, value) - node.outputs.begin();
                return index < m_b.nodes[twin].outputs.size() ? m_b.nodes[twin].outputs[index] : noValue;
            }
            value = node.inputs.empty() ? noValue : node.inputs[0];
        }
        return noValue;
    }

    /// Of the unmatched ops shortly after `anchor`, the one most like `id`.
    NodeId bestAfter(ValueId anchor, NodeId id) {
        constexpr size_t maxCandidates = 32;
        std::vector<std::pair<NodeId, int>> queue;
        const auto addReaders = [&](ValueId value, int distance) {
            const std::span<const NodeId> readers = m_readersB.of(value);
            size_t& skipped = m_skipped[value];
            while (skipped < readers.size() && m_result.beforeOf[readers[skipped]] != noNode) ++skipped;
            for (const NodeId reader : readers.subspan(skipped) | std::views::take(4 * maxCandidates)) {
                if (m_result.beforeOf[reader] == noNode && queue.size() < maxCandidates)
                    queue.emplace_back(reader, distance);
            }
        };
        addReaders(anchor, 0);
        NodeId best = noNode;
        int bestScore = std::numeric_limits<int>::min();
        for (size_t next = 0; next < queue.size(); ++next) {
            const auto [candidate, distance] = queue[next];
            const Node& node = m_b.nodes[candidate];
            if (!node.outputs.empty() && node.outputs[0] != noValue) addReaders(node.outputs[0], distance + 1);
            int score = -3 * distance;
            for (const auto keys :
                 {&Signatures::own, &Signatures::weights, &Signatures::downstream, &Signatures::names})
                score += (m_signsA.*keys)[id] == (m_signsB.*keys)[candidate] ? 1 : 0;
            if (node.type != m_a.nodes[id].type || score <= bestScore) continue;
            best = candidate;
            bestScore = score;
        }
        return best;
    }

    const Graph& m_a;
    const Graph& m_b;
    Signatures m_signsA;
    Signatures m_signsB;
    Readers m_readersB;
    std::vector<size_t> m_skipped;  ///< By value of the second net: its first readers that are known to be matched.
    OpMatching m_result;
};

}  // namespace

size_t WeightHashes::of(const WeightPtr& weight) {
    if (const auto found = m_hashes.find(weight); found != m_hashes.end()) return found->second;
    if (elementSize(weight->type().dtype) == 0) return 1;
    const Tensor tensor = weight->load();
    return m_hashes[weight] = hashOf({reinterpret_cast<const char*>(tensor.raw()), size_t(tensor.bytes())});
}

std::vector<int> pairUp(const Graph& a, std::span<const ValueId> first, const Graph& b,
                        std::span<const ValueId> second) {
    std::unordered_map<std::string_view, int> named;
    for (size_t i = 0; i < second.size(); ++i) named.emplace(b.values[second[i]].source, int(i));
    std::vector<int> positions;
    std::vector<bool> isTaken(second.size());
    for (const ValueId value : first) {
        const auto found = named.find(a.values[value].source);
        positions.push_back(found == named.end() ? -1 : found->second);
        if (found != named.end()) isTaken[found->second] = true;
    }
    size_t next = 0;
    for (int& position : positions) {
        while (next < second.size() && isTaken[next]) ++next;
        if (position < 0 && next < second.size()) position = int(next++);
    }
    return positions;
}

OpMatching matchOps(const Graph& before, const Graph& after, WeightHashes& weights) {
    return Matcher(before, after, weights).run();
}

}  // namespace kerf
