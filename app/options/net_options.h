#pragma once

#include "app/options/command_line.h"
#include "engine/api/model_io.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/executor.h"

namespace kerf {

/// MODEL, as a required argument.
Options modelOption();
/// --init, --shapes, --max-batch, --max-seq
Options netOptions();
/// --device, --threads, --precision, --inputs
Options runOptions();

/// Loads MODEL and prints the reader's warnings to standard error.
Model loadModelFrom(const Arguments& arguments);
/// The same for the net of another argument.
Model loadModelFrom(const Path& net, const Path& init, const Progress& progress);
/// As in Caffe2, a tensor that is fed takes the place of the weight of that name, such as a detector's im_info.
Model withFedWeightsAsInputs(Model model, const NamedTensors& fed);
/// The Error for a slip suggests a name.
ValueId tensorNamed(const Graph& graph, const std::string& name);
/// The path in an option that saves something other than a net. A UsageError if it is one of the model's files.
Path outputFrom(const Arguments& arguments, const std::string& option, const Model& model);
/// The tensors in --inputs; none without it.
NamedTensors givenInputsFrom(const Arguments& arguments);
/// --shapes, and the shapes of the given inputs. An Error where the two disagree.
ShapeHints shapeHintsFrom(const Arguments& arguments, const NamedTensors& givenInputs = {});
/// An Error if --shapes names a tensor whose shape follows from the net, so that the hint would be ignored.
void requireShapesOfInputs(const Arguments& arguments, const Model& model);
/// `spec` with --max-batch and --max-seq applied.
BoundShapeSpec boundsFrom(const Arguments& arguments, BoundShapeSpec spec = {});
RunOptions runOptionsFrom(const Arguments& arguments);
/// The same, with a UsageError for a --precision that no device of the schedule would use.
RunOptions runOptionsFrom(const Arguments& arguments, const Schedule& schedule);

}  // namespace kerf
