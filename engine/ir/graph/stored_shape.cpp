#include "engine/ir/graph/stored_shape.h"

#include <algorithm>

#include "engine/base/limits.h"

namespace kerf {

Shape storedShape(const Ints& dims) {
    require(dims.size() <= limits::rank, "it has {} dims, and the limit is {}", dims.size(), limits::rank);
    Shape shape = toShape(dims);
    double elements = 1;
    for (const int64_t dim : dims) {
        require(dim >= 0, "its shape {} has a negative dim", shape);
        // The strides of an empty tensor must not overflow either.
        elements *= double(std::max<int64_t>(dim, 1));
    }
    require(elements <= double(limits::tensorBytes), "its shape {} is too large", shape);
    return shape;
}

}  // namespace kerf
