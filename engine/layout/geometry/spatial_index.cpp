#include "engine/layout/geometry/spatial_index.h"

#include <numeric>

namespace kerf::layout {
namespace {

constexpr int fanOut = 8;
constexpr double columnWidth = 1024;

}  // namespace

SpatialIndex::SpatialIndex(const std::vector<Rect>& rects) : m_order(rects.size()) {
    std::vector<std::pair<int, double>> keys;
    for (const Rect& rect : rects) keys.emplace_back(int(rect.center().x / columnWidth), rect.center().y);
    std::iota(m_order.begin(), m_order.end(), 0);
    std::ranges::stable_sort(m_order, {}, [&](int i) { return keys[i]; });

    m_levels.emplace_back();
    for (const int i : m_order) m_levels[0].push_back(rects[i]);
    while (m_levels.back().size() > fanOut) {
        const std::vector<Rect>& below = m_levels.back();
        std::vector<Rect> level;
        for (int i = 0; i < below.size(); ++i) {
            if (i % fanOut == 0) level.push_back(below[i]);
            level.back() = level.back().united(below[i]);
        }
        m_levels.push_back(std::move(level));
    }
}

std::vector<int> SpatialIndex::find(const Rect& area) const {
    std::vector<int> found;
    if (!m_levels.empty()) collect(int(m_levels.size()) - 1, 0, fanOut, area, found);
    return found;
}

void SpatialIndex::collect(int level, int begin, int end, const Rect& area, std::vector<int>& found) const {
    const std::vector<Rect>& rects = m_levels[level];
    for (int i = begin; i < std::min(end, int(rects.size())); ++i) {
        if (!rects[i].touches(area)) continue;
        if (level == 0) {
            found.push_back(m_order[i]);
        } else {
            collect(level - 1, i * fanOut, (i + 1) * fanOut, area, found);
        }
    }
}

}  // namespace kerf::layout
