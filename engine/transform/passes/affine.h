#pragma once

#include "engine/transform/rewrite/graph_analysis.h"

namespace kerf::passes {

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
    double factorAt(size_t index) const { return factor[factor.size() == 1 ? 0 : index]; }
    double shiftAt(size_t index) const { return shift[shift.size() == 1 ? 0 : index]; }
    /// This and then `next`; nothing if they vary along different axes.
    std::optional<Affine> then(const Affine& next) const;
};

struct AffineOp {
    ValueId input;
    Affine map;
};

/// What a node does, if it only scales and shifts a float tensor by constants, as BatchNorm, Mul, Sub and Neg may.
std::optional<AffineOp> affineOpOf(const GraphAnalysis& net, NodeId node);

/// The axis along which a constant varies when it is broadcast to `rank`; nothing if there are several.
std::optional<int> varyingAxis(const Shape& shape, int rank);

}  // namespace kerf::passes
