#pragma once

#include "engine/base/json.h"
#include "engine/runtime/profile.h"

namespace kerf {

/// Reads the profiles of another runtime.
class ProfileImporter {
public:
    struct File {
        std::string_view bytes;
        const Json* json;  ///< Null unless the file is JSON.
    };

    virtual ~ProfileImporter() = default;
    /// "ONNX Runtime"
    virtual std::string_view runtime() const = 0;
    /// Gives the steps, with the nodes that each served, the totals and the conditions; nothing for a file of another
    /// kind. `givenShapes` are for the inputs whose shapes the file does not tell.
    virtual std::optional<Profile> read(const File& file, const GraphPtr& graph,
                                        const ShapeHints& givenShapes) const = 0;
};

}  // namespace kerf
