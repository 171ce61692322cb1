#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "engine/ir/graph/model.h"

/// Which files on disk belong to a model, so that saving something else does not change them.
namespace kerf {

/// Finds the nets that read a file. It reads each folder once, when first asked about it. The paths that it gives are
/// as from locationOf().
class NearbyModels {
public:
    /// The nets of that format that take weights or input types from `file`. ONNX nets are looked for in its folder and
    /// the one above, and Caffe2 nets in its folder.
    std::vector<Path> readersOf(const Path& file, Format format);
    /// The files, other than itself, that the net reads.
    std::vector<Path> filesOf(const Path& net, Format format);
    /// A Caffe2 net that would no longer find its weights once `net` is saved beside it with an init net.
    std::optional<Path> netMisledBy(const Path& net);

private:
    void scan(const Path& folder, Format format);

    std::set<std::pair<Path, Format>> m_scanned;
    std::map<Path, std::vector<Path>> m_files;  ///< By net.
    std::map<Path, std::vector<Path>> m_readers;
};

/// Throws an Error if one of the files holds a net, or a net reads it. With `mayBeTextNet`, a net as text passes.
void requireNoModelAt(const std::vector<Path>& paths, bool mayBeTextNet = false);
/// writeFile() for a plan, a profile, a picture or the like, which must not replace a model's file.
void writeUnlessModel(const Path& path, std::string_view bytes);

}  // namespace kerf
