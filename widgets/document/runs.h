#pragma once

#include "engine/api/profile.h"
#include "engine/api/run.h"
#include "widgets/document/document.h"

/// Running a document's net in the background, with its run settings, once the edits under way are made.
namespace kerf {

void startProfile(Document& document);
/// Lays the profile in a file on the net.
void startImport(Document& document, const Path& path);
void startCapture(Document& document);
/// Makes these the inputs of later runs, and starts a capture.
void runOnInputs(Document& document, NamedTensors inputs);

/// A net may take only some sizes, and not say so. Where Kerf has to choose one, this tells where to give it.
std::string adviceOnSizes(const Snapshot& snapshot, const RunSettings& settings);

}  // namespace kerf
