#include "engine/layout/structure/repeats.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace kerf::layout {
namespace {

constexpr int maxPeriods = 48;
constexpr uint64_t hashBase = 0x100000001b3;

/// Two Convs in a row are no block, but two residual units are, and so is a long row of one op.
bool isWorthFolding(const Repeat& repeat) { return repeat.count >= 2 && repeat.period * repeat.count >= 8; }

}  // namespace

std::vector<NodeId> depthFirstOrder(const ShownNet& net) {
    const Graph& graph = net.graph();
    std::vector<NodeId> order;
    std::vector<bool> entered(graph.nodes.size());
    std::vector<std::pair<NodeId, bool>> stack;  // True once the op's inputs are done.
    for (const NodeId node : net.drawnNodes()) stack.emplace_back(node, false);
    while (!stack.empty()) {
        const auto [node, isReady] = stack.back();
        stack.pop_back();
        if (isReady) order.push_back(node);
        if (entered[node]) continue;
        entered[node] = true;
        stack.emplace_back(node, true);
        const std::vector<ValueId> reads = graph.nodes[node].reads();
        for (auto value = reads.rbegin(); value != reads.rend(); ++value) {
            const NodeId producer = graph.values[*value].producer;
            if (producer != noNode && !net.isParameter(*value)) stack.emplace_back(producer, false);
        }
    }
    return order;
}

RepeatFinder::RepeatFinder(const ShownNet& net, std::span<const NodeId> order) {
    const Graph& graph = net.graph();
    std::vector<int> positionOf(graph.nodes.size());

    for (const NodeId id : order) {
        const int position = positionOf[id] = int(m_signatures.size());
        const Node& node = graph.nodes[id];
        m_signatures.push_back(std::hash<std::string>()(node.type) * hashBase + node.inputs.size());
        std::vector<int>& distances = m_distances.emplace_back();
        for (const ValueId value : node.reads()) {
            const NodeId producer = net.isParameter(value) ? noNode : graph.values[value].producer;
            distances.push_back(producer == noNode ? 0 : position - positionOf[producer]);
        }
    }
}

/// In a repeat, any stretch of ops that occurs once in a block comes again one period later.
std::vector<int> RepeatFinder::likelyPeriods(int begin, int end) const {
    std::map<int, int> votes;
    for (const int length : {1, 4, 16, 64}) {
        uint64_t leadingFactor = 1;
        for (int i = 0; i < length; ++i) leadingFactor *= hashBase;
        std::unordered_map<uint64_t, int> lastSeen;
        uint64_t hash = 0;
        for (int i = begin; i < end; ++i) {
            hash = hash * hashBase + m_signatures[i];
            if (i - length >= begin) hash -= m_signatures[i - length] * leadingFactor;
            const auto [entry, isNew] = lastSeen.try_emplace(hash, i);
            if (!isNew) ++votes[i - std::exchange(entry->second, i)];
        }
    }
    std::vector<int> periods;
    for (const auto& [period, count] : votes) periods.push_back(period);
    std::ranges::stable_sort(periods, std::greater(), [&](int period) { return votes[period]; });
    periods.resize(std::min<size_t>(periods.size(), maxPeriods));
    return periods;
}

/// For each position from `begin` on, over two periods: how many earlier ops are still to be read, within a period.
std::vector<int> RepeatFinder::pendingOps(int begin, int period) const {
    std::vector<int> pending(3 * period + 1);
    std::vector<int> readUpTo(pending.size());
    for (int reader = 0; reader < 3 * period && begin + reader < m_distances.size(); ++reader) {
        for (const int distance : m_distances[begin + reader]) {
            if (distance == 0 || distance > std::min(reader, period)) continue;
            const int maker = reader - distance;
            ++pending[std::max(maker, std::exchange(readUpTo[maker], reader)) + 1];
            --pending[reader + 1];
        }
    }
    std::partial_sum(pending.begin(), pending.end(), pending.begin());
    return pending;
}

/// A periodic stretch does not say where a block starts. It starts where the fewest values cross to the next block.
Repeat RepeatFinder::aligned(int begin, int end, int period) const {
    const std::vector<int> pending = pendingOps(begin, period);
    Repeat best{begin, period, (end - begin) / period};
    const auto cost = [&](const Repeat& repeat) {
        return std::pair(pending[repeat.begin - begin + period], -repeat.count);
    };
    for (int start = begin + 1; start < begin + period && start + 2 * period <= end; ++start) {
        const Repeat shifted{start, period, (end - start) / period};
        if (cost(shifted) <= cost(best)) best = shifted;
    }
    return best;
}

bool RepeatFinder::isWiredAlike(int first, int second, int period) const {
    for (int i = 0; i < period; ++i) {
        const auto withinBlock = [i](int distance) { return distance <= i ? distance : 0; };
        if (!std::ranges::equal(m_distances[first + i], m_distances[second + i], {}, withinBlock, withinBlock)) {
            return false;
        }
    }
    return true;
}

void RepeatFinder::addBlocks(const Repeat& run, std::vector<Repeat>& found) const {
    for (int begin = run.begin; begin < run.end();) {
        Repeat alike{begin, run.period, 1};
        while (alike.end() < run.end() && isWiredAlike(begin, alike.end(), run.period)) ++alike.count;
        if (isWorthFolding(alike)) found.push_back(alike);
        begin = alike.end();
    }
}

std::vector<Repeat> RepeatFinder::find(int begin, int end) const {
    std::vector<Repeat> candidates;
    for (const int period : likelyPeriods(begin, end)) {
        for (int i = begin; i + period < end; ++i) {
            const int start = i;
            while (i + period < end && m_signatures[i] == m_signatures[i + period]) ++i;
            if (i - start >= period) addBlocks(aligned(start, i + period, period), candidates);
        }
    }
    std::ranges::stable_sort(candidates, {}, [](const Repeat& r) { return std::pair(r.begin - r.end(), r.period); });

    std::vector<Repeat> chosen;
    std::vector<bool> taken(end - begin);
    for (Repeat repeat : candidates) {
        const auto isFree = [&](int block) {
            const auto first = taken.begin() + (block - begin);
            return std::find(first, first + repeat.period, true) == first + repeat.period;
        };
        for (; repeat.count > 0 && !isFree(repeat.begin); --repeat.count) repeat.begin += repeat.period;
        const int most = std::exchange(repeat.count, 0);
        while (repeat.count < most && isFree(repeat.end())) ++repeat.count;
        if (!isWorthFolding(repeat)) continue;
        std::fill(taken.begin() + (repeat.begin - begin), taken.begin() + (repeat.end() - begin), true);
        chosen.push_back(repeat);
    }
    std::ranges::sort(chosen, {}, &Repeat::begin);
    return chosen;
}

}  // namespace kerf::layout
