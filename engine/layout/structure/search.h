#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/base/progress.h"
#include "engine/layout/structure/shown_net.h"

/// Ways to pick out ops. Every result is in node order.
namespace kerf::layout {

/// A query is words that must all occur in an op, in any letter case. A word may be held to one field by `type:`,
/// `name:`, `attr:` or `shape:`. With `>`, it is a chain of op types that feed each other, where `*` is a wildcard:
/// `Conv > * > Relu`.
class SearchIndex {
public:
    explicit SearchIndex(ShownNetPtr net, const Progress& progress = {});

    struct Matches {
        std::vector<NodeId> starts;  ///< One for each match.
        std::vector<NodeId> nodes;   ///< With the later ops of each chain.
    };
    Matches find(std::string_view query) const;

private:
    struct Entry {
        std::string type;
        std::string names;
        std::string attributes;
        std::string shapes;
    };
    Matches findWords(const std::vector<std::string>& words) const;
    Matches findChain(const std::vector<std::string>& types) const;

    ShownNetPtr m_net;
    std::vector<Entry> m_entries;
};

/// These include `nodes` themselves.
std::vector<NodeId> upstreamOf(const ShownNet& net, std::span<const NodeId> nodes);
std::vector<NodeId> downstreamOf(const ShownNet& net, std::span<const NodeId> nodes);
/// The ops on any path from one of `nodes` to another; none if there is no such path.
std::vector<NodeId> pathsBetween(const ShownNet& net, std::span<const NodeId> nodes);
/// The ops within `steps` edges, in either direction.
std::vector<NodeId> neighbourhoodOf(const ShownNet& net, std::span<const NodeId> nodes, int steps);

}  // namespace kerf::layout
