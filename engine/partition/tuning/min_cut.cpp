#include "engine/partition/tuning/min_cut.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/boykov_kolmogorov_max_flow.hpp>

#include <cmath>
#include <limits>

namespace kerf {
namespace {

constexpr double uncuttable = std::numeric_limits<double>::infinity();

using FlowTraits = boost::adjacency_list_traits<boost::vecS, boost::vecS, boost::directedS>;

struct FlowVertex {
    boost::default_color_type tree{};
    int64_t distance = 0;
    FlowTraits::edge_descriptor parent{};
};

struct FlowArc {
    int64_t capacity = 0;
    int64_t residual = 0;
    FlowTraits::edge_descriptor reverse{};
};

using FlowGraph = boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, FlowVertex, FlowArc>;

}  // namespace

// The first side is the source's. A cost of several items gets a vertex of its own, which any of them pulls to its
// side.
void TwoWayChoice::addCost(std::span<const int> items, Side side, double cost) {
    if (items.empty() || cost <= 0) return;
    const int payer = items.size() == 1 ? items[0] : m_vertices++;
    m_arcs.push_back(side == First ? Arc{payer, sink(), cost} : Arc{source(), payer, cost});
    m_total += cost;
    if (items.size() == 1) return;
    // Through a tree, since the search rereads all the arcs of a vertex for each path that leads through it.
    constexpr size_t maxBranches = 16;
    const auto tie = [&](int child, int parent) {
        m_arcs.push_back(side == First ? Arc{child, parent, uncuttable} : Arc{parent, child, uncuttable});
    };
    std::vector<int> vertices(items.begin(), items.end());
    size_t next = 0;
    while (vertices.size() - next > maxBranches) {
        for (size_t branch = 0; branch < maxBranches; ++branch) tie(vertices[next++], m_vertices);
        vertices.push_back(m_vertices++);
    }
    for (; next < vertices.size(); ++next) tie(vertices[next], payer);
}

std::vector<TwoWayChoice::Side> TwoWayChoice::solve() const {
    // Integer capacities, so that rounding leaves no tiny residual capacity.
    constexpr double units = 1e12;
    FlowGraph graph(m_vertices);
    for (const Arc& arc : m_arcs) {
        const auto forward = boost::add_edge(arc.from, arc.to, graph).first;
        const auto backward = boost::add_edge(arc.to, arc.from, graph).first;
        graph[forward] = {.capacity = std::llround(std::min(arc.capacity / m_total, 2.0) * units), .reverse = backward};
        graph[backward].reverse = forward;
    }
    boost::boykov_kolmogorov_max_flow(graph, get(&FlowArc::capacity, graph), get(&FlowArc::residual, graph),
                                      get(&FlowArc::reverse, graph), get(&FlowVertex::parent, graph),
                                      get(&FlowVertex::tree, graph), get(&FlowVertex::distance, graph),
                                      get(boost::vertex_index, graph), source(), sink());
    std::vector<Side> sides;
    for (int item = 0; item < m_items; ++item)
        sides.push_back(graph[item].tree == graph[source()].tree ? First : Second);
    return sides;
}

}  // namespace kerf
