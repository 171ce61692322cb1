#pragma once

#include "engine/base/error.h"

namespace kerf {

/// Kerf reads every version of its own files from 1 to the one that it writes. `kind` is "plan" or "profile".
inline void requireKnownVersion(std::string_view kind, int64_t version, int64_t current) {
    require(version >= 1, "it is damaged: no {} has version {}", kind, version);
    require(version <= current, "it is a {} of version {}, and this Kerf reads up to version {}; update Kerf", kind,
            version, current);
}

}  // namespace kerf
