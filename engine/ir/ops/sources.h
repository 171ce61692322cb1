#pragma once

#include <string>

#include "engine/ir/ops/op.h"

namespace kerf {

/// An int64 vector of sizes. This is how shapes enter arithmetic.
struct DimValues {
    static constexpr std::string_view name = "DimValues";
    Contents values;

    TensorType infer(TypeSpan /*inputs*/) const { return {DType::Int64, {int64_t(values.size())}}; }
    std::optional<Contents> contents(TypeSpan /*inputs*/, std::span<const Contents> /*values*/) const { return values; }
    void run(Inputs inputs, Outputs outputs) const;
};

/// The int64 vector 0, 1, ..., count - 1.
struct Iota {
    static constexpr std::string_view name = "Iota";
    Dim count;

    TensorType infer(TypeSpan /*inputs*/) const { return {DType::Int64, {count}}; }
    void run(Inputs inputs, Outputs outputs) const;
};

/// Float32 numbers that are uniform in [0, 1), or standard normal. A seed always gives the same ones.
struct Random {
    static constexpr std::string_view name = "Random";
    static constexpr OpTraits traits{.random = true};
    Shape shape;
    bool normal = false;
    uint64_t seed = 0;

    TensorType infer(TypeSpan /*inputs*/) const { return {DType::Float32, shape}; }
    void run(Inputs inputs, Outputs outputs) const;
};

/// Outputs of known types that Kerf has no kernel for. Running it is an Error that gives `reason`.
struct Opaque {
    static constexpr std::string_view name = "Opaque";
    Types types;
    std::string reason;

    Types infer(TypeSpan /*inputs*/) const { return types; }
    void run(Inputs /*inputs*/, Outputs /*outputs*/) const { throw Error(reason); }
};

}  // namespace kerf
