#pragma once

#include "engine/api/optimize.h"
#include "engine/api/partition.h"
#include "widgets/document/document.h"

/// Edits of a document's cut and net. Each is one step to undo.
namespace kerf {

/// Makes an edit of the present snapshot and applies it. A refusal is reported, and the ops that cause it are selected.
void applyEdit(Document& document, const std::function<Edit(const Snapshot&)>& make);
/// Runs withPasses() in the background.
void applyPasses(Document& document, const QString& title, const OptimizeOptions& options);
/// Edits the net as it is shown. `edit` runs at once, so its Error reaches the caller.
void applySurgery(Document& document, const QString& title, const std::function<Model(const Snapshot&)>& edit);

/// Where an op could be put: the CPU, the plan's targets, and the devices of this machine.
std::vector<Target> placesFor(const Document& document);

}  // namespace kerf
