#pragma once

#include "engine/partition/placement/edits.h"
#include "widgets/document/document.h"

namespace kerf {

/// Makes an edit of the present snapshot and applies it. A refusal is reported, and the ops that cause it are selected.
void applyEdit(Document& document, const std::function<Edit(const Snapshot&)>& make);

/// Gives the plan another target. What was assumed or tuned for the old one goes; a rule file stays on offer.
void retarget(Plan& plan, const Target& target);

/// Where an op could be put: the CPU, the plan's targets, and the devices of this machine.
std::vector<Target> placesFor(const Document& document);

}  // namespace kerf
