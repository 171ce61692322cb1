#include <algorithm>

#include "engine/ir/graph/dim.h"

namespace kerf {

std::string toString(const Shape& shape) {
    std::string text;
    for (const Dim& dim : shape) text += (text.empty() ? "" : ",") + toString(dim);
    return "[" + text + "]";
}

Shape toShape(const Ints& dims) { return {dims.begin(), dims.end()}; }

Ints toInts(const Shape& shape) {
    Ints dims(shape.size());
    std::ranges::transform(shape, dims.begin(), &Dim::value);
    return dims;
}

bool isConstant(const Shape& shape) { return std::ranges::all_of(shape, &Dim::isConstant); }

std::optional<Ints> boundsOf(const Shape& shape) {
    Ints bounds;
    for (const Dim& dim : shape) {
        if (!dim.bound()) return std::nullopt;
        bounds.push_back(*dim.bound());
    }
    return bounds;
}

Dim product(std::span<const Dim> dims) {
    // Numbers first, since each product with a symbol builds an expression.
    Dim numbers = 1;
    Dim symbols = 1;
    for (const Dim& dim : dims) {
        Dim& part = dim.isConstant() ? numbers : symbols;
        part = part * dim;
    }
    return numbers * symbols;
}

int64_t product(std::span<const int64_t> dims) {
    int64_t count = 1;
    for (const int64_t dim : dims) {
        if (__builtin_mul_overflow(count, dim, &count))
            fail("the size of {} does not fit in 64 bits", Ints(dims.begin(), dims.end()));
    }
    return count;
}

Shape broadcastShapes(const Shape& a, const Shape& b) {
    Shape result = a.size() >= b.size() ? a : b;
    const Shape& shorter = a.size() >= b.size() ? b : a;
    for (size_t i = 0; i < shorter.size(); ++i) {
        Dim& dim = result[result.size() - shorter.size() + i];
        const Dim& other = shorter[i];
        if (other == dim || other == 1) continue;
        require(dim == 1 || !dim.isConstant() || !other.isConstant(), "shapes {} and {} do not broadcast", a, b);
        dim = broadcast(dim, other);
    }
    return result;
}

int normalizeAxis(int64_t axis, int64_t rank) {
    require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
    return int(axis < 0 ? axis + rank : axis);
}

}  // namespace kerf
