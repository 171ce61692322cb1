#pragma once

#include <map>

#include "engine/ir/files/model_transaction.h"

namespace kerf {

constexpr std::string_view manifestName = "manifest.json";

/// Empty where each part is a folder, since it has an init net.
std::string partExtension(const Dialect& dialect);

/// What an earlier export has left in a folder, which the next one may replace and remove: the nets that its manifest
/// lists, if they still have the sizes given there, and the files that only they read.
class EarlierExport {
public:
    /// Throws an Error if the manifest is another program's, or `source` is read from one of those nets.
    EarlierExport(Path folder, const Model& source);

    std::vector<Path> nets() const;
    /// Throws an Error if something else is at `net`.
    void requireFree(const Path& net) const;
    /// Those of its files that `next` does not write and that no other model reads. Call it before the commit.
    std::vector<Path> filesLeftBy(ModelTransaction& next) const;
    /// Also removes the folders of parts that this leaves empty.
    void remove(const std::vector<Path>& files) const;

private:
    Path m_folder;
    std::map<Path, const Dialect*> m_nets;
};

}  // namespace kerf
