#pragma once

#include <random>
#include <string>

#include "engine/partition/exports/exports.h"

namespace kerf::test {

Partition partitionOf(const Model& model, const Plan& plan);

/// A plan with these types blocked.
Plan planFor(std::string_view target, std::string blockedOps = {});

/// "any:0-1 cpu:2 any:3"
std::string groupsText(const Cut& cut);

/// An ONNX net of `ops` matrix products, elementwise ops and, on request, Ifs whose branches read outer values.
Model randomNet(std::mt19937& random, int ops, bool withNestedNets);

/// Runs the parts that the folder's manifest lists one after another, and gives all that they read and made.
NamedTensors runExportedParts(const Path& folder, NamedTensors tensors);

}  // namespace kerf::test
