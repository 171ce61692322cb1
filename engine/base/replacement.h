#pragma once

#include <span>

#include "engine/base/files.h"

/// How a FileTransaction puts its files in place.
namespace kerf {

/// The one spelling of a path's own entry in its folder, which may be a symbolic link. A FileTransaction replaces that
/// entry, since other models may share the file that a link leads to, as the revisions in a Hugging Face cache do.
Path locationOf(const Path& path);
/// The same for the file that a symbolic link leads to. writeFile() replaces that, as an editor does.
Path linkTargetOf(const Path& path);

/// Whether the name is one from temporaryFor().
bool isTemporary(const Path& path);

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
