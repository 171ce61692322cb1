#pragma once

#include <vector>

#include "engine/layout/geometry/geometry.h"

namespace kerf::layout {

/// Finds which of many fixed rectangles lie in an area.
class SpatialIndex {
public:
    SpatialIndex() = default;
    explicit SpatialIndex(const std::vector<Rect>& rects);

    /// The positions of the rectangles that touch `area`, in an order that does not depend on it.
    std::vector<int> find(const Rect& area) const;

private:
    void collect(int level, int begin, int end, const Rect& area, std::vector<int>& found) const;

    std::vector<int> m_order;
    /// The rectangles in m_order, then at each level the bounds of a few neighbours on the level below.
    std::vector<std::vector<Rect>> m_levels;
};

}  // namespace kerf::layout
