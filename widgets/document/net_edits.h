#pragma once

#include "engine/transform/verify.h"
#include "widgets/document/document.h"

/// Edits of the net itself. Pins and blocked positions follow their ops.
namespace kerf {

/// How a snapshot's net came from the one that was opened.
struct OptimizedNet {
    Optimization optimization;
    std::optional<Verification> verification;  ///< None where the passes were replayed from a plan.
    NetTotals before;
};

std::shared_ptr<const OptimizedNet> describeOptimization(Optimization optimization,
                                                         std::optional<Verification> verification, const Plan& plan);

/// An Error if `path` is a file that the net was read from, and the net holds rewrites that are not verified.
void requireVerifiedToReplaceSource(const Snapshot& snapshot, const Path& path);

/// Optimizes the net as it was before any pass, and verifies the result. With no passes, that net comes back.
void optimizeNet(Document& document, const QString& title, OptimizeOptions options);

/// Applies surgery to the net as it is shown. What the passes did becomes part of it.
/// `edit` runs at once, so its Error reaches the caller.
void editNet(Document& document, const QString& title, const std::function<Model(const Snapshot&)>& edit);

/// An edit that saves the edited net, and makes that file the plan's net.
void saveEditedNet(Document& document, const Path& path);

/// The ops of an optimized net that came from any of these ops of its source. Where they left nothing behind,
/// the op that now stands in their place.
std::vector<NodeId> opsFrom(const Origins& origins, const std::vector<NodeId>& sources);

}  // namespace kerf
