#pragma once

#include "app/options/command_line.h"
#include "engine/api/inputs.h"
#include "engine/runtime/backend.h"

namespace kerf {

/// MODEL, as a required argument.
Options modelOption();
/// --init, --shapes, --max-batch, --max-seq
Options netOptions();
/// --device, --threads, --precision, --inputs
Options runOptions();

/// Loads the net that an argument names, and prints the reader's warnings to standard error.
Model loadModelFrom(const Arguments& arguments, const std::string& net = "model", const std::string& init = "init");
/// The tensors in --inputs; none without it.
NamedTensors givenInputsFrom(const Arguments& arguments);
GivenShapes givenShapesFrom(const Arguments& arguments);
BoundShapeSpec boundsFrom(const Arguments& arguments);
RunOptions runOptionsFrom(const Arguments& arguments);

}  // namespace kerf
