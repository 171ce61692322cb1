#pragma once

#include "engine/transform/optimize.h"

/// Verification goes around the ops that Kerf cannot run.
namespace kerf {

/// The output types of each such op of the source net, where the file gives them.
using UnrunnableOps = std::map<NodeId, std::vector<std::optional<TensorType>>>;

UnrunnableOps unrunnableOpsOf(const Shapes& shapes);

/// A net, and the values to compare, by labels that mean the same before and after.
struct RunnableNet {
    GraphPtr graph;
    std::map<std::string, ValueId> results;
};

/// Cuts the ops that cannot run out of a net: their inputs are compared, and their outputs become random inputs.
/// `outputs` are the names of the source net's outputs.
RunnableNet runnableNetOf(const Model& model, const Origins& origins, const UnrunnableOps& unrunnable,
                          const std::vector<std::string>& outputs);

/// Drops the results that depend on a value that no op computes.
void dropUnreachable(RunnableNet& net);

}  // namespace kerf
