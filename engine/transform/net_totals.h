#pragma once

#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

/// The figures of a whole net, as every command and panel shows them. For time, see profileNet().
struct NetTotals {
    int64_t ops = 0;  ///< Those of nested nets included.
    Estimate flops{};
    Estimate bytes{};  ///< Read and written in a run.
    int64_t weightBytes = 0;
    AssumedSizes assumedSizes{};
};
NetTotals totalsOf(const Shapes& shapes);

/// An op's FLOPs in terms of the sizes of the net's inputs. Nothing where they are a number, or depend on the data.
std::optional<Dim> flopsFormula(const Shapes& shapes, NodeId node);

}  // namespace kerf
