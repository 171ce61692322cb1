#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/layout/structure/appearance.h"
#include "engine/layout/structure/shown_net.h"

namespace kerf {
struct Cut;
}

namespace kerf::layout {

constexpr int noFold = -1;

/// Ops that can be drawn as one card: a name scope, a group, a block or a run of equal blocks.
struct Fold {
    std::string label;
    int parent = noFold;
    int repeats = 1;        ///< The blocks in a run.
    int ops = 0;            ///< At any depth, constants included.
    NodeId first = noNode;  ///< Its earliest op.
};

/// A tree of folds over the ops of a net.
struct Outline {
    std::vector<Fold> folds;  ///< A parent comes before its children.
    std::vector<int> foldOf;  ///< By NodeId: the innermost.

    /// For each fold, the outermost one around it, itself included, that is not open. That hides it.
    std::vector<int> hiders(const std::vector<bool>& open) const;
    /// The ops in a fold, at any depth.
    std::vector<NodeId> nodesIn(int fold) const;
};

using OutlinePtr = std::shared_ptr<const Outline>;

/// Collapse::Groups needs the cut. A net that does not start collapsed gets scopes where its names have them, and
/// otherwise blocks.
Outline outlineOf(const ShownNet& net, Collapse collapse, const Cut* cut = nullptr);

/// Whether a picture of the net starts with closed folds.
bool startsCollapsed(const ShownNet& net, Collapse collapse);

/// Which folds are open in an overview: only those that would otherwise be most of the picture.
std::vector<bool> overviewOf(const Outline& outline);

/// Copies the state of each fold of `before` to the fold of `after` that has the same labels all the way up.
void carryOver(const Outline& before, const std::vector<bool>& wasOpen, const Outline& after, std::vector<bool>& open);

}  // namespace kerf::layout
