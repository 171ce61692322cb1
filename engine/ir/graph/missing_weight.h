#pragma once

#include <string>

#include "engine/ir/graph/graph.h"

namespace kerf {

/// The Value::record of an input that ops use as a weight, but that no file gives. A caller may still supply it.
struct MissingWeight : SourceRecord {
    std::string message;  ///< Names the weight, and where it was looked for.
    /// The net came with no weights at all, so drawing them mixes nothing real with noise.
    bool mayBeDrawn = false;
};

}  // namespace kerf
