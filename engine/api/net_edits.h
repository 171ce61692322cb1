#pragma once

#include "engine/api/snapshot.h"

/// Edits of the net itself. engine/transform/surgery.h has each one alone.
namespace kerf {

/// By the names of ops and tensors. They apply in this order.
struct NetEdits {
    struct AttributeChange {
        std::string op;
        std::string name;
        std::optional<std::string> value;  ///< None removes it.
    };
    using Names = std::vector<std::string>;
    using Renamings = std::vector<std::pair<std::string, std::string>>;

    ShapeHints inputShapes{};
    std::vector<AttributeChange> attributes{};
    Names bypassedOps{};
    std::string keptOps{};  ///< As selectOps() takes them. Empty keeps all.
    Names from{};           ///< The new inputs.
    Names to{};             ///< The new outputs.
    Names addedOutputs{};
    Names removedOutputs{};
    Renamings tensorNames{};
    Renamings opNames{};
};

Model editNet(Model model, const NetEdits& edits, const Progress& progress = {});

struct SavedNet {
    Path path;
    ShapesPtr shapes;
    Notes warnings{};  ///< What inference or a runtime may refuse in it.
};

SavedNet saveEditedNet(const Model& model, const Path& path, const Progress& progress = {});
Json toJson(const SavedNet& saved);

/// The snapshot of `edited`, which surgery made from the net of `base`. What the passes did becomes part of the net,
/// and pins and blocked positions follow their ops.
Snapshot withEditedNet(const Snapshot& base, Model edited, const Progress& progress = {});
/// Saves the snapshot's net, and makes that file the plan's net.
Snapshot withNetSavedAs(const Snapshot& base, const Path& path, const Progress& progress = {});
/// Empty if every rewrite in the snapshot's net is verified.
std::string whyUnverified(const Snapshot& snapshot);

}  // namespace kerf
