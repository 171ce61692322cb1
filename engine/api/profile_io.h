#pragma once

#include "engine/api/report.h"
#include "engine/base/files.h"
#include "engine/runtime/profile.h"

namespace kerf {

/// The extension decides: .csv gives a table of the ops, .trace or .trace.json a Chrome trace, and any other Kerf's own
/// file, which loadProfile() opens.
void saveProfile(const Profile& profile, const Path& path);
/// What Kerf's own file holds.
Json toJson(const Profile& profile);
std::string profileText(const Profile& profile);

/// "Kerf, ONNX Runtime or Caffe2"
std::string profileSources();

/// Opens Kerf's own file or that of another runtime, known by content, and lays its
/// times on the nodes of `graph`. Entries that fit no node are in Profile::unmatched; if none fits, that is an Error.
/// `givenShapes` are for the inputs whose shapes the file does not tell.
Profile loadProfile(const Path& path, const GraphPtr& graph, const ShapeHints& givenShapes = {});

}  // namespace kerf
