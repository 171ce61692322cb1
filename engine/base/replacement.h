#pragma once

#include <span>

#include "engine/base/files.h"

/// How a FileTransaction puts its files in place.
namespace kerf {

/// Where a file saved as `path` goes. A symbolic link leads to the file that it points to, as in an editor.
Path destinationOf(const Path& path);

/// A hidden name beside `destination`. Those made from the same `sibling`, an earlier result, are the same each time;
/// without one, the name is new.
Path temporaryFor(const Path& destination, const Path& sibling = {});

struct Replacement {
    Path temporary;
    Path destination;
};

/// Moves each temporary to its destination. At every moment, and so also after a kill, any program reads either all
/// the old files or all the new ones. On an Error the old ones stay and the temporaries are gone.
///
/// Two cases get one rename after another instead: no old file exists, or the file system has no links.
void replaceTogether(std::span<const Replacement> files);

}  // namespace kerf
