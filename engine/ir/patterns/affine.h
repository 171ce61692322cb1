#pragma once

#include "engine/ir/lowering/program.h"
#include "engine/ir/ops/elementwise.h"

namespace kerf {

/// x * factor + shift, where the two are single numbers or vary along one axis of x.
struct Affine {
    static constexpr int noAxis = -1;
    int axis = noAxis;
    std::vector<double> factor{1};
    std::vector<double> shift{0};  ///< As long as `factor`.
    /// How often the ops that it stands for round. A power of two does not; a division that becomes a product by the
    /// reciprocal counts twice.
    int roundings = 0;

    bool scales() const;
    bool shifts() const;
    /// This and then `next`. Nothing if they vary along different axes, or a constant would be huge.
    std::optional<Affine> then(const Affine& next) const;

    /// A Mul, an Add or both, each with its constant, that apply it to a tensor of `type`.
    std::vector<std::pair<Fn, Tensor>> operations(const TensorType& type) const;
    /// Whether those can stand in for a chain of `count` ops: they are fewer, and no constant overflows or underflows.
    bool shortens(size_t count, DType dtype) const;

    /// Folds it into a layer: (W x + b) * factor + shift is (W * factor) x + (b * factor + shift). The weight lists the
    /// output channels along `channelAxis`; a transposed convolution lists those of one group, and the groups along
    /// axis 0. A 16-bit weight is given as Float32.
    Tensor foldIntoWeight(const Tensor& weight, int channelAxis, int64_t groups) const;
    std::vector<double> foldIntoBias(const Tensor& bias) const;
};

struct AffineMatch {
    SlotId input;
    Affine map;
};

/// Matches a Neg of floats, or a Mul, Div, Add or Sub with a small constant that varies along at most one axis.
std::optional<AffineMatch> matchAffine(const Program& program, const Instruction& instruction);

/// The axis along which a tensor varies when it is broadcast to `rank`, or Affine::noAxis. Nothing if there are
/// several.
std::optional<int> varyingAxis(const Shape& shape, int rank);

}  // namespace kerf
