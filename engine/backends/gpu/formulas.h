#pragma once

#include "engine/backends/gpu/expression.h"
#include "engine/ir/ops/elementwise.h"
#include "engine/ir/ops/normalize.h"
#include "engine/ir/ops/reduce.h"

/// Ops that build on the expressions of their inputs, which therefore never reach memory.
namespace kerf::gpu {

/// A constant of one element as a kernel argument, where it fits in one.
std::optional<Expression> literal(const Tensor& constant);

bool hasFormula(Fn fn, DType type);
/// The operands have the same dims.
Expression elementwise(Fn fn, std::span<const Expression> operands);
/// `x`, with a report of any element that is zero.
Expression checkedDivisor(Expression x, const FaultRecord& fault);
Expression convert(Expression x, DType to);

/// These take an expression without folds.
Expression softmax(const Softmax& op, Expression x);
Expression normalize(const Normalize& op, Expression x);
/// It keeps the dims of `x`, and is stored in a view that has those of the result.
Expression reduce(const Reduce& op, Expression x);

/// Text that merges `value` into `into` for a reduction of `kind`, and the value that it starts from.
std::string foldStep(Reduce::Kind kind, const std::string& into, const std::string& value);
std::string foldIdentity(Reduce::Kind kind, DType type);

}  // namespace kerf::gpu
