#pragma once

#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/workspace.h"

namespace kerf {

/// The size of each symbol.
using DimSizes = std::map<std::string, int64_t>;

struct SampleOptions {
    /// Floats are standard normal, or uniform from 0 to 1, times `scale` plus `shift`.
    struct Values {
        bool isUniform = false;
        float scale = 1;
        float shift = 0;
    };
    uint64_t seed = 0;
    /// Added to the size that each free symbol would get, to try a net at a second size.
    int64_t grow = 0;
    DimSizes sizes{};  ///< These are not free.
    Values values{false, 1, 0};
    bool padsMasks = false;  ///< Masks end in a 0.
};

/// Completes `given` with a tensor for each input that has no default: signed floats, indices in range, lengths that
/// add up. A symbol takes its bound, or else a small size that suits it. An Error names an input whose shape is
/// unknown.
NamedTensors drawInputs(const Shapes& shapes, NamedTensors given = {}, const SampleOptions& options = {});

/// The sizes that drawInputs() gives the symbols.
DimSizes chooseSizes(const Shapes& shapes, const SampleOptions& options);
/// For a symbol that is a dim of an input, the name that the file gives that dim. Several may share one.
std::map<std::string, std::string> dimLabelsOf(const Shapes& shapes);
/// A symbol that has no size counts as 1, and a dim that is undefined at these sizes as 0.
double elementsOf(const TensorType& type, const DimSizes& sizes);

/// The hints that the tensors' types amount to.
ShapeHints hintsFrom(const NamedTensors& tensors);

}  // namespace kerf
