#pragma once

#include <span>
#include <vector>

#include "engine/layout/geometry/graphviz.h"

namespace kerf::layout {

/// Boxes in ranks, joined by steps from one rank to the next. This is all that Graphviz is told of a net.
struct RankedBoxes {
    struct Box {
        int rank;
        double breadth;  ///< With its share of the space between boxes.
        double center = 0;
    };
    struct Step {
        int from;
        int to;
        int weight;  ///< How much it matters that it is straight.
    };

    std::vector<Box> boxes;
    std::vector<Step> steps;
    /// The first rank of each connected component, then the number of ranks.
    std::vector<int> componentStarts;
};

/// Sets the centre of every box, so that none overlap within a component, and gives the boxes of each rank in order.
/// Graphviz lays out a band of ranks at a time, and equal bands once.
std::vector<std::vector<int>> placeBoxes(RankedBoxes& ranked, Graphviz& graphviz, const Progress& progress);

/// Moves `centers`, which keep their order, as little as is needed for boxes of these breadths not to overlap.
/// A box moves aside for one of higher `priority`.
void spreadApart(std::span<double> centers, std::span<const double> breadths, std::span<const int> priority = {});

}  // namespace kerf::layout
