#pragma once

#include "engine/backends/gpu/plan.h"
#include "engine/ir/ops/matmul.h"

/// The ops that go to a library where it has a way, with the bias and residual that follow them.
namespace kerf::gpu {

void plan(PlanBuilder& builder, const MatMul& op);
void plan(PlanBuilder& builder, const Conv& op);
void plan(PlanBuilder& builder, const ConvTranspose& op);

}  // namespace kerf::gpu
