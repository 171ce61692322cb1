#pragma once

#include <algorithm>
#include <cmath>

namespace kerf::layout {

/// In pixels at a zoom of 1, with y downwards.
struct Point {
    double x = 0;
    double y = 0;

    bool operator==(const Point&) const = default;
};

struct Rect {
    double left = 0;
    double top = 0;
    double right = 0;
    double bottom = 0;

    static Rect sized(Point corner, double width, double height) {
        return {corner.x, corner.y, corner.x + width, corner.y + height};
    }
    static Rect around(Point center, double width = 0, double height = 0) {
        return sized({center.x - width / 2, center.y - height / 2}, width, height);
    }

    double width() const { return right - left; }
    double height() const { return bottom - top; }
    Point center() const { return {(left + right) / 2, (top + bottom) / 2}; }
    Rect grown(double by) const { return {left - by, top - by, right + by, bottom + by}; }
    Rect moved(double dx, double dy) const { return {left + dx, top + dy, right + dx, bottom + dy}; }
    Rect united(const Rect& other) const {
        return {std::min(left, other.left), std::min(top, other.top), std::max(right, other.right),
                std::max(bottom, other.bottom)};
    }
    Rect clipped(const Rect& other) const {
        return {std::max(left, other.left), std::max(top, other.top), std::min(right, other.right),
                std::min(bottom, other.bottom)};
    }
    bool touches(const Rect& other) const {
        return left <= other.right && other.left <= right && top <= other.bottom && other.top <= bottom;
    }
    bool contains(Point point) const { return touches(around(point)); }
    bool operator==(const Rect&) const = default;
};

/// Layout works top-down. Swapping the axes turns its results into left-to-right ones, and back.
inline Point transposed(Point point) { return {point.y, point.x}; }
inline Rect transposed(const Rect& rect) { return {rect.top, rect.left, rect.bottom, rect.right}; }

}  // namespace kerf::layout
