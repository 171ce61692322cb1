#pragma once

#include "engine/transform/passes/passes.h"

/// Patterns are matched on canonical instructions, so they hold however a format divides those among its ops.
namespace kerf::passes {

/// The inputs of the instruction that makes the slot, if that applies `fn`. Else none.
std::span<const SlotId> operandsOf(const GraphAnalysis& net, SlotId slot, Fn fn);
/// Equal to the digits that exporters write.
bool isNear(double value, double expected);
/// For `fn(x, value)`, or `fn(value, x)` where `fn` commutes: x. Else noSlot, also for a `slot` of noSlot.
SlotId operandBeside(const GraphAnalysis& net, SlotId slot, Fn fn, double value);

/// A few levels of Mul, Div by a number and Pow by 2 or 3, multiplied out.
struct Product {
    double coefficient = 1;
    std::vector<SlotId> factors{};  ///< Sorted.

    bool is(double expected, std::vector<SlotId> slots) const;
};
/// `atom` is not taken apart.
Product productOf(const GraphAnalysis& net, SlotId slot, SlotId atom = noSlot);

/// The ops that compute one value from one other and constants.
struct Region {
    ValueId input = noValue;
    std::vector<NodeId> nodes{};
};
/// From the value with the slot `input` to the output of `last`. Nothing unless it has several ops, the two values have
/// one type, and nothing outside needs what lies between.
std::optional<Region> regionOf(const Rewriter& rewriter, SlotId input, NodeId last);

}  // namespace kerf::passes
