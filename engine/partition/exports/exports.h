#pragma once

#include "engine/partition/placement/partitioner.h"

/// A cut in the forms that runtimes read. Each call writes all its files or none.
namespace kerf {

/// A net with a cut of it. `shapes` and `cut` are those of the model's graph under `plan`.
struct Partition {
    Model model;
    ShapesPtr shapes;
    Plan plan;
    Cut cut;
};

/// Writes the cut net, each group as a model, and manifest.json. It removes the parts of an earlier export there.
/// Gives warnings for the user.
std::vector<std::string> exportParts(const Partition& partition, const Path& folder, const Progress& progress = {});

/// Writes the AOTConfig to `path`, and the positions of all the ops on the CPU to blockedPositionsPath(path).
void exportAOTConfig(const Partition& partition, const Path& path);
Path blockedPositionsPath(const Path& aotConfig);

/// Writes the net with each op's place in it. `path` and the result are as for saveModel().
Path exportPlacedNet(const Partition& partition, const Path& path, const Progress& progress = {});

}  // namespace kerf
