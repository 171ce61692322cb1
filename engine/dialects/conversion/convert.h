#pragma once

#include "engine/ir/graph/model.h"
#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

struct Conversion {
    Model model;
    std::vector<std::string> notes;  ///< What the ONNX net takes for granted, for the user.
};

/// A Caffe2 net as an ONNX one, with the same inputs and outputs. A dim that `shapes` gives as a number is fixed; of
/// the file's example shapes, the batch stays dynamic where the net allows. An Error names each op that has no ONNX
/// form. It does not run the net: see verifyNets().
Conversion convertToOnnx(const Model& model, const ShapeHints& shapes = {}, const Progress& progress = {});

}  // namespace kerf
