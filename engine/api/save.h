#pragma once

#include "engine/api/snapshot.h"

/// Saving results. One rule holds throughout: what is not wholly verified never replaces the net that it came from.
namespace kerf {

struct Saved {
    std::vector<Path> paths{};  ///< The files and folders that were written.
    Notes warnings{};
};

/// The message for a strict check whose verdict falls short of "passed" with no mismatch. Nothing for any other.
std::optional<std::string> strictFailure(const Verdict& verdict);
/// Saves a rewritten or converted net, and gives its file. If `isStrict`, only one that is wholly verified is saved.
Path saveVerified(const Model& source, const Model& result, const Verdict& verdict, const Path& path, bool isStrict,
                  const Progress& progress = {});

/// An Error if `path` is a file that the net was read from, and the net holds rewrites that are not verified.
void requireVerifiedToReplaceSource(const Snapshot& snapshot, const Path& path);
/// For a file that is no net, such as a plan: a UsageError if it would replace one of the model's.
void requireApartFromNet(const Model& model, const Path& path);

/// Where each form of a cut goes. An empty path asks for none.
struct ExportRequest {
    Path parts{};      ///< A folder for the cut net, each part and manifest.json.
    Path placedNet{};  ///< The net with each op's place.
    Path plan{};
    Path config{};  ///< The AOTConfig. The positions on the CPU go beside it.
    Path dump{};    ///< The net as text, with its shapes and op indexes.
};

Saved exportCut(const Snapshot& snapshot, const ExportRequest& request, const Progress& progress = {});

}  // namespace kerf
