#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "engine/ir/dialect.h"

/// Which files on disk belong to a model, so that saving something else does not change them.
namespace kerf {

/// Finds the nets that read a file. It reads each folder once, when first asked about it. The paths that it gives are
/// as from locationOf().
class NearbyModels {
public:
    /// The nets of that dialect that take weights or input types from `file`. They are looked for in its folder and,
    /// since a net without an init net names its files by a relative path, for those also in the folder above.
    std::vector<Path> readersOf(const Path& file, const Dialect& dialect);
    /// The files, other than itself, that the net reads.
    std::vector<Path> filesOf(const Path& net, const Dialect& dialect);
    /// The nets in the folder that read other files.
    std::vector<Path> netsIn(const Path& folder, const Dialect& dialect);

private:
    void scan(const Path& folder, const Dialect& dialect);

    std::set<std::pair<Path, const Dialect*>> m_scanned;
    std::map<Path, std::vector<Path>> m_files;  ///< By net.
    std::map<Path, std::vector<Path>> m_readers;
};

/// Throws an Error if one of the files holds a net, or a net reads it. With `mayBeTextNet`, a net as text passes.
void requireNoModelAt(const std::vector<Path>& paths, bool mayBeTextNet = false);
/// writeFile() for a plan, a profile, a picture or the like, which must not replace a model's file.
void writeUnlessModel(const Path& path, std::string_view bytes);

}  // namespace kerf
