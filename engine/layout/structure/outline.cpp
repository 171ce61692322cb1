#include "engine/layout/structure/outline.h"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "engine/layout/structure/repeats.h"
#include "engine/partition/cut.h"

namespace kerf::layout {
namespace {

constexpr int largeNet = 2000;
constexpr int readableOverview = 100;
constexpr int deepestScope = 16;
constexpr int deepestBlock = 3;
constexpr int maxChildren = 1000;
constexpr int rangesInFold = 12;

int addFold(Outline& outline, Fold fold) {
    outline.folds.push_back(std::move(fold));
    return int(outline.folds.size()) - 1;
}

/// Calls visit(path) for each scope around a name, outermost first: "a/b/c" lies in "a" and "a/b".
template <class Visit>
void visitScopes(std::string_view name, const Visit& visit) {
    const char separator = name.find('/') == std::string_view::npos ? '.' : '/';
    size_t end = 0;
    for (int depth = 0; depth < deepestScope; ++depth) {
        end = name.find(separator, end + 1);
        if (end == std::string_view::npos) return;
        visit(name.substr(0, end));
    }
}

std::string_view stripped(std::string_view name, std::string_view characters) {
    name.remove_prefix(std::min(name.size(), name.find_first_not_of(characters)));
    return name.substr(0, name.find_last_not_of(characters) + 1);
}

void foldScopes(const ShownNet& net, Outline& outline) {
    std::unordered_map<std::string_view, int> sizes;
    for (const NodeId node : net.drawnNodes()) {
        visitScopes(net.graph().label(node), [&](std::string_view path) { ++sizes[path]; });
    }
    std::unordered_map<std::string_view, int> foldAt;
    for (const NodeId node : net.drawnNodes()) {
        int fold = noFold;
        std::string_view outer;
        visitScopes(net.graph().label(node), [&](std::string_view path) {
            // A scope of one op, or of just what its parent holds, would only add a level to click through.
            if (sizes[path] < 2 || sizes[path] == (outer.empty() ? net.drawnNodes().size() : sizes[outer])) return;
            const auto [entry, isNew] = foldAt.try_emplace(path, int(outline.folds.size()));
            if (isNew) addFold(outline, {std::string(stripped(path.substr(outer.size()), "/.")), fold});
            fold = entry->second;
            outer = path;
        });
        outline.foldOf[node] = fold;
    }
}

void foldGroups(const Cut& cut, Outline& outline) {
    for (const TransformSubgraph& group : cut.groups) {
        addFold(outline, {fmt::format("Group {} · {}", group.group_id, group.device)});
    }
    outline.foldOf = cut.groupOf;
}

std::string_view sharedStart(std::string_view a, std::string_view b) {
    return a.substr(0, std::ranges::mismatch(a, b).in1 - a.begin());
}

/// The last scope in the whole words of `start`: "layer.3" for "/encoder/layer.3/att".
std::string lastScopeOf(std::string_view start) {
    const std::string_view words = stripped(start.substr(0, start.find_last_of("/._") + 1), "/._");
    return std::string(words.substr(words.rfind('/') + 1));
}

class BlockFolder {
public:
    BlockFolder(const ShownNet& net, std::span<const NodeId> order, Outline& outline)
        : m_net(net), m_order(order), m_finder(net, order), m_outline(outline) {}

    void foldRepeats() { fill(0, int(m_order.size()), noFold, m_finder.find(0, int(m_order.size())), 0, 1); }

    /// For a net in which too little repeats, in the file's order.
    void foldRange(int begin, int end, int parent) {
        const std::vector<Repeat> repeats = m_finder.find(begin, end);
        int children = end - begin;
        for (const Repeat& repeat : repeats) children -= repeat.period * repeat.count - 1;
        if (children <= maxChildren) {
            fill(begin, end, parent, repeats, 0, 1);
            return;
        }

        const int step = (end - begin + rangesInFold - 1) / rangesInFold;
        for (int from = begin; from < end; from += step) {
            const int to = std::min(from + step, end);
            const std::string label = fmt::format("Ops {}–{}", int(nodeAt(from)), int(nodeAt(to - 1)));
            foldRange(from, to, addFold(m_outline, {label, parent}));
        }
    }

private:
    NodeId nodeAt(int position) const { return m_order[position]; }

    /// What the names in a block start with. Ops at its ends are often named for a neighbour, so they are ignored.
    std::string_view nameOfBlock(int begin, int period) const {
        const int margin = period / 8;
        std::string_view start = m_net.graph().label(nodeAt(begin + margin));
        for (int i = begin + margin; i < begin + period - margin; ++i) {
            start = sharedStart(start, m_net.graph().label(nodeAt(i)));
        }
        return start;
    }

    void fill(int begin, int end, int fold, const std::vector<Repeat>& repeats, int shift, int depth) {
        for (int i = begin; i < end; ++i) m_outline.foldOf[nodeAt(i)] = fold;
        for (const Repeat& repeat : repeats) addRun({repeat.begin + shift, repeat.period, repeat.count}, fold, depth);
    }

    void addRun(const Repeat& run, int parent, int depth) {
        const std::string first = lastScopeOf(nameOfBlock(run.begin, run.period));
        const std::string last = lastScopeOf(nameOfBlock(run.end() - run.period, run.period));
        const std::string stem = lastScopeOf(sharedStart(first, last));
        const bool isNamed = first != last && !stem.empty();
        const std::string& type = m_net.graph().nodes[nodeAt(run.begin)].type;
        const int fold = addFold(m_outline, {run.period == 1 ? type : isNamed ? stem : "Block", parent, run.count});
        if (run.period < 4) {
            fill(run.begin, run.end(), fold, {}, 0, depth);
            return;
        }
        const auto inner =
            depth < deepestBlock ? m_finder.find(run.begin, run.begin + run.period) : std::vector<Repeat>();
        for (int i = 0; i < run.count; ++i) {
            const int begin = run.begin + i * run.period;
            std::string label = isNamed ? lastScopeOf(nameOfBlock(begin, run.period)) : "";
            if (label.empty()) label = fmt::format("Block {}", i + 1);
            fill(begin, begin + run.period, addFold(m_outline, {label, fold}), inner, i * run.period, depth + 1);
        }
    }

    const ShownNet& m_net;
    std::span<const NodeId> m_order;
    RepeatFinder m_finder;
    Outline& m_outline;
};

/// `fold` adds the folds, and puts the drawn ops in them.
Outline outlineBy(const ShownNet& net, const std::function<void(Outline&)>& fold) {
    Outline outline{{}, std::vector<int>(net.graph().nodes.size(), noFold)};
    fold(outline);
    for (int node = 0; node < outline.foldOf.size(); ++node) {
        int& innermost = outline.foldOf[node];
        if (innermost == noFold) innermost = outline.foldOf[net.host(NodeId(node))];
        for (int around = innermost; around != noFold; around = outline.folds[around].parent) {
            if (outline.folds[around].ops++ == 0) outline.folds[around].first = NodeId(node);
        }
    }
    return outline;
}

int cardsInOverview(const ShownNet& net, const Outline& outline) {
    const std::vector<int> hiders = outline.hiders(overviewOf(outline));
    int cards = 0;
    for (int fold = 0; fold < hiders.size(); ++fold) cards += hiders[fold] == fold;
    for (const NodeId node : net.drawnNodes())
        cards += outline.foldOf[node] == noFold || hiders[outline.foldOf[node]] == noFold;
    return cards;
}

/// Blocks in the file's order, unless another way gives an overview that is clearly smaller.
Outline smallestOutline(const ShownNet& net, bool mayUseScopes) {
    Outline best = outlineBy(net, [&](Outline& outline) { BlockFolder(net, net.drawnNodes(), outline).foldRepeats(); });
    const auto consider = [&](const std::function<void(Outline&)>& fold) {
        Outline other = outlineBy(net, fold);
        if (cardsInOverview(net, other) < 0.8 * cardsInOverview(net, best)) best = std::move(other);
    };
    consider([&](Outline& outline) { BlockFolder(net, depthFirstOrder(net), outline).foldRepeats(); });
    if (mayUseScopes && cardsInOverview(net, best) > readableOverview)
        consider([&](Outline& outline) { foldScopes(net, outline); });
    if (cardsInOverview(net, best) > maxChildren) {
        consider([&](Outline& outline) {
            BlockFolder(net, net.drawnNodes(), outline).foldRange(0, int(net.drawnNodes().size()), noFold);
        });
    }
    return best;
}

std::vector<std::string> pathsOf(const Outline& outline) {
    std::vector<std::string> paths;
    std::unordered_map<std::string, int> seen;
    for (const Fold& fold : outline.folds) {
        const std::string path = (fold.parent == noFold ? "" : paths[fold.parent]) + '/' + fold.label;
        paths.push_back(path + '#' + std::to_string(seen[path]++));
    }
    return paths;
}

}  // namespace

std::vector<int> Outline::hiders(const std::vector<bool>& open) const {
    std::vector<int> result(folds.size());
    for (int i = 0; i < folds.size(); ++i) {
        const int outer = folds[i].parent == noFold ? noFold : result[folds[i].parent];
        result[i] = outer != noFold || open[i] ? outer : i;
    }
    return result;
}

std::vector<NodeId> Outline::nodesIn(int fold) const {
    std::vector<NodeId> nodes;
    for (int node = folds[fold].first; nodes.size() < folds[fold].ops; ++node) {
        int around = foldOf[node];
        while (around > fold) around = folds[around].parent;
        if (around == fold) nodes.push_back(NodeId(node));
    }
    return nodes;
}

bool startsCollapsed(const ShownNet& net, Collapse collapse) {
    return collapse == Collapse::Automatic ? net.drawnNodes().size() > largeNet : collapse != Collapse::None;
}

Outline outlineOf(const ShownNet& net, Collapse collapse, const Cut* cut) {
    if (collapse == Collapse::Groups) {
        return outlineBy(net, [&](Outline& outline) {
            if (cut) foldGroups(*cut, outline);
        });
    }
    if (collapse == Collapse::Scopes || !startsCollapsed(net, collapse)) {
        Outline scopes = outlineBy(net, [&](Outline& outline) { foldScopes(net, outline); });
        if (collapse == Collapse::Scopes || !scopes.folds.empty()) return scopes;
    }
    return smallestOutline(net, collapse == Collapse::Automatic);
}

std::vector<bool> overviewOf(const Outline& outline) {
    std::vector<int> children(outline.folds.size());
    for (const Fold& fold : outline.folds) {
        if (fold.parent != noFold) ++children[fold.parent];
    }
    std::vector<bool> open;
    for (const Fold& fold : outline.folds) {
        open.push_back(fold.repeats == 1 && children[open.size()] > 1 && 2 * fold.ops > outline.foldOf.size());
    }
    return open;
}

void carryOver(const Outline& before, const std::vector<bool>& wasOpen, const Outline& after, std::vector<bool>& open) {
    std::unordered_map<std::string, bool> states;
    for (std::string& path : pathsOf(before)) states.emplace(std::move(path), wasOpen[states.size()]);
    const std::vector<std::string> paths = pathsOf(after);
    for (int i = 0; i < paths.size(); ++i) {
        if (const auto found = states.find(paths[i]); found != states.end()) open[i] = found->second;
    }
}

}  // namespace kerf::layout
