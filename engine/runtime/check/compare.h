#pragma once

#include <functional>
#include <string>

#include "engine/runtime/check/tolerances.h"

/// The comparison that optimize, convert, diff and check share.
namespace kerf {

struct TensorPair {
    Tensor actual;
    Tensor expected;
    double tolerance = 0;
};

struct Comparison {
    double error = 0;      ///< The largest, relative to the largest expected element.
    std::string mismatch;  ///< Empty if the two agree.
};

/// Gives the expected tensors at `positions` again, from a run whose inputs and weights are each changed at random by
/// up to the fraction `amount`. It may throw an Error.
using PerturbedRun = std::function<Tensors(std::span<const size_t> positions, double amount, uint64_t seed)>;

enum class CompareUntil { FirstMismatch, End };

/// Integers must be equal, and floats of any two types are compared by value. A float may be off by the tolerance
/// times its own magnitude, or that of the small elements around it. One that is small only because large terms cancel
/// may be off by as much as perturbed runs move it, but never by more than the tolerance times the largest element.
std::vector<Comparison> compareTensors(std::span<const TensorPair> pairs, const PerturbedRun& perturbedRun,
                                       CompareUntil until);

}  // namespace kerf
