#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// Reduces the sorted `axes`, which stay as dims of 1. Over no elements it gives the identity of `kind`.
struct Reduce {
    static constexpr std::string_view name = "Reduce";
    enum class Kind { Sum, Mean, Max, Min, Product };
    Kind kind;
    Ints axes;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const { return inputs[0].elements(); }
    std::optional<Contents> contents(TypeSpan inputs, std::span<const Contents> values) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// The int64 position of the largest or smallest element along `axis`, which stays as a dim of 1.
struct ArgReduce {
    static constexpr std::string_view name = "ArgReduce";
    int axis;
    bool largest = true;
    bool lastOfEquals = false;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const { return inputs[0].elements(); }
    void run(Inputs inputs, Outputs outputs) const;
};

/// Inputs: table [rows, ...], indices [n], lengths [segments], and optionally weights [n]. Output s is the weighted sum
/// of the table's rows at the next lengths[s] indices. This is Caffe2's SparseLengths family.
struct SegmentSum {
    static constexpr std::string_view name = "SegmentSum";

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan outputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
