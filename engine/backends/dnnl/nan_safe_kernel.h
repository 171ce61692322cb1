#pragma once

#include "engine/backends/dnnl/compiler.h"

namespace kerf::onednn {

/// The post-ops from the first that turns NaN into a number in oneDNN: Relu, Min or Max. None if there is no such op.
std::span<const PostOp> postOpsLosingNan(std::span<const PostOp> postOps);

/// Runs the kernel that `describe` gives, which lacks the last post-ops, and then those `postOps` as a Chain of Kerf's
/// own. `arguments` are those of the fast kernel, whose result has `resultType` and its channels innermost.
NanSafeKernelFactory nanSafeKernel(Compiler& compiler, std::span<const PostOp> postOps,
                                   const std::vector<Library::Argument>& arguments, DType resultType,
                                   std::function<dnnl::primitive_desc()> describe);

}  // namespace kerf::onednn
