#pragma once

#include "engine/ops/matmul.h"
#include "engine/runtime/devices/gpu/plan.h"

/// The ops that go to a library where it has a way, with the bias, residual and Relu that follow them.
namespace kerf::gpu {

void plan(PlanBuilder& builder, const MatMul& op);
void plan(PlanBuilder& builder, const Conv& op);
void plan(PlanBuilder& builder, const ConvTranspose& op);

}  // namespace kerf::gpu
