#pragma once

#include "app/options/command_line.h"
#include "engine/formats/model_io.h"
#include "engine/runtime/device.h"
#include "engine/runtime/workspace.h"
#include "engine/transform/shape_inference.h"

namespace kerf {

/// MODEL, as a required argument.
Options modelOption();
/// --init, --shapes, --max-batch, --max-seq
Options netOptions();
/// --device, --threads, --precision, --inputs
Options runOptions();

/// Loads MODEL and prints the reader's warnings to standard error.
Model loadModelFrom(const Arguments& arguments);
/// The tensors in --inputs; none without it.
NamedTensors givenInputsFrom(const Arguments& arguments);
/// --shapes, overridden by the shapes of the given inputs.
ShapeHints shapeHintsFrom(const Arguments& arguments, const NamedTensors& givenInputs = {});
/// `spec` with --max-batch and --max-seq applied.
BoundShapeSpec boundsFrom(const Arguments& arguments, BoundShapeSpec spec = {});
RunOptions runOptionsFrom(const Arguments& arguments);

}  // namespace kerf
