#include "engine/runtime/host/strides.h"

namespace kerf {

std::optional<Ints> reshapedStrides(const Ints& from, const Ints& strides, const Ints& to) {
    // From the innermost axis outwards, each new axis must be cut from a run of evenly spaced elements.
    Ints result(to.size());
    int64_t run = 1;
    int64_t stride = 1;
    size_t source = from.size();
    for (size_t axis = to.size(); axis-- > 0;) {
        while (run % to[axis] != 0) {
            if (from[--source] == 1) continue;
            if (run == 1) stride = strides[source];
            if (strides[source] != stride * run) return std::nullopt;
            run *= from[source];
        }
        result[axis] = stride;
        stride *= to[axis];
        run /= to[axis];
    }
    return result;
}

}  // namespace kerf
