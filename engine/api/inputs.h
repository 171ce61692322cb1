#pragma once

#include "engine/ir/graph/model.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/workspace.h"

/// The input tensors and shapes that a user gives.
namespace kerf {

struct GivenShapes {
    ShapeHints hints{};
    /// They come from a file, which may list every tensor of the net.
    bool isListing = false;

    static GivenShapes load(const Path& file);

    /// With the shapes of these inputs. An Error where the two disagree.
    ShapeHints with(const NamedTensors& inputs) const;
    /// An Error if they name a tensor whose shape follows from the net, so that the hint would be ignored.
    void requireInputsOf(const Model& model) const;
};

/// A folder of .npy files is one sample. A folder of such folders has one in each.
std::vector<NamedTensors> readSamples(const Path& folder);

/// A tensor that is fed takes the place of the weight of that name, such as a detector's im_info. Ids stay the same.
GraphPtr withFedWeightsAsInputs(const GraphPtr& graph, const NamedTensors& fed);
/// The same for a net that will be saved, after checking the shapes against it and the samples. An Error if the
/// samples name a weight that the net's format does not let callers replace.
Model withSamplesFed(Model model, const GivenShapes& shapes, std::span<const NamedTensors> samples);
/// Whether the file gives the type of every input.
bool declaresInputTypes(const Graph& graph);

}  // namespace kerf
