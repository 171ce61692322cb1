#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// The same elements under `shape`, which holds no -1 or copying 0: rows resolve those.
struct Reshape {
    static constexpr std::string_view name = "Reshape";
    static constexpr OpTraits traits{.movesInputs = 1};
    Shape shape;

    TensorType infer(TypeSpan inputs) const;
    void run(Inputs inputs, Outputs outputs) const { outputs[0].assign(inputs[0]); }
};

/// Output axis i is input axis perm[i].
struct Transpose {
    static constexpr std::string_view name = "Transpose";
    static constexpr OpTraits traits{.movesInputs = 1};
    Ints perm;

    TensorType infer(TypeSpan inputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// Takes sizes[i] elements along each axis i, from starts[i] in steps of steps[i], which may be negative.
struct Slice {
    static constexpr std::string_view name = "Slice";
    static constexpr OpTraits traits{.movesInputs = 1};
    Shape starts;
    Shape sizes;
    Ints steps;

    TensorType infer(TypeSpan inputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// Broadcasts its input to exactly `shape`.
struct Expand {
    static constexpr std::string_view name = "Expand";
    static constexpr OpTraits traits{.movesInputs = 1};
    Shape shape;

    TensorType infer(TypeSpan inputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// A view of a tensor: element i of it is element offset + sum(i[axis] * strides[axis]) of the source.
struct StridedView {
    Ints dims;
    Ints strides;
    int64_t offset = 0;
};

/// Strides that read a tensor of `dims` as if broadcast to `target`.
Ints broadcastStrides(const Ints& dims, const Ints& target);

struct Concat {
    static constexpr std::string_view name = "Concat";
    static constexpr OpTraits traits{.movesInputs = -1};
    int axis;

    TensorType infer(TypeSpan inputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// Inputs: data, and a scalar to fill with. Negative amounts crop.
struct Pad {
    static constexpr std::string_view name = "Pad";
    enum class Mode { Constant, Reflect, Edge, Wrap };
    Shape before;
    Shape after;
    Mode mode = Mode::Constant;

    TensorType infer(TypeSpan inputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// Inputs: data and indices. The indices' shape takes the place of `axis`. Negative indices count from the end, and
/// others out of range are an Error.
struct Gather {
    static constexpr std::string_view name = "Gather";
    static constexpr OpTraits traits{.movesInputs = 1};
    int axis;

    TensorType infer(TypeSpan inputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
