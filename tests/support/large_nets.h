#pragma once

#include <array>
#include <string_view>

#include "engine/ir/graph/model.h"

namespace kerf::test {

/// Shapes of net that are hard to draw in different ways. The edges of "random" reach anywhere, and those of "tangle"
/// reach a few dozen ops back, so that it has no narrow place.
constexpr std::array<std::string_view, 5> largeNetKinds = {"chain", "fan", "transformer", "random", "tangle"};

/// A seeded ONNX net of about `ops` ops.
Model largeNet(std::string_view kind, int ops);

}  // namespace kerf::test
