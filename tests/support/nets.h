#pragma once

#include <string_view>

#include "engine/ir/dialect.h"
#include "engine/runtime/workspace.h"

namespace kerf::test {

enum class Format { Caffe2, Onnx };

const Dialect* dialectFor(Format format);

/// Builds a net from lines, or from statements separated by semicolons:
///
///     input x float32[batch,3,8,8]                 (the type may be left out)
///     weight w float32[4,3,3,3]                    (seeded values in [-1, 1), or 0 and 1 for integers)
///     weight shape int64[2] 1 -1
///     y = Conv<pads=[1 1 1 1] group=1 alpha=0.5 auto_pad=NOTSET>(x, w)
///     a, b = com.microsoft.Gelu(y, , w)            (a domain; an input left out)
///     output a, b
///
/// Names written again get a new version, as in Caffe2.
Model parseNet(std::string_view text, Format format = Format::Onnx, int opset = 17);

/// "float32[2,2] 1 2 3 4", or seeded values where none are given.
Tensor parseTensor(std::string_view text, uint64_t seed = 0);

/// Runs a net on `cpu`, drawing the inputs that are not given.
Tensors runNet(const Model& model, const NamedTensors& inputs = {});

}  // namespace kerf::test
