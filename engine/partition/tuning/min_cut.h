#pragma once

#include <span>
#include <vector>

namespace kerf {

/// Puts each of some items on one of two sides at the least cost, exactly, by a minimum cut.
class TwoWayChoice {
public:
    enum Side { First, Second };

    explicit TwoWayChoice(int items) : m_items(items), m_vertices(items + 2) {}

    /// Pays `cost`, once, if any of `items` is on `side`.
    void addCost(std::span<const int> items, Side side, double cost);
    /// By item.
    std::vector<Side> solve() const;

private:
    struct Arc {
        int from;
        int to;
        double capacity;
    };

    int source() const { return m_items; }
    int sink() const { return m_items + 1; }

    int m_items;
    int m_vertices;
    std::vector<Arc> m_arcs;
    double m_total = 0;
};

}  // namespace kerf
