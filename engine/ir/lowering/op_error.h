#pragma once

#include "engine/ir/graph/graph.h"

namespace kerf {

/// An Error from a kernel. Kernels know no names, so it carries the node for the executor to name.
struct OpError : Error {
    NodeId origin;

    OpError(const char* message, NodeId node) : Error(message), origin(node) {}
};

template <class Work>
decltype(auto) blaming(NodeId origin, const Work& work) {
    try {
        return work();
    } catch (const OpError&) {
        throw;
    } catch (const Error& error) {
        throw OpError(error.what(), origin);
    } catch (const std::bad_alloc&) {
        throw OpError("it needs more memory than there is", origin);
    }
}

}  // namespace kerf
