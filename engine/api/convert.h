#pragma once

#include "engine/api/report.h"
#include "engine/transform/converter.h"
#include "engine/transform/verify.h"

namespace kerf {

struct ConvertRequest {
    Path output;  ///< Its name chooses the format.
    /// Its shapes are also those of the new net's inputs.
    VerifyOptions checks{};
    bool isStrict = false;  ///< Saves only a net that is wholly verified.
};

struct ConvertResult {
    Path saved;
    Notes notes{};                               ///< What the new net takes for granted.
    std::optional<Verification> verification{};  ///< None where the net keeps its format.
};

/// Converts, verifies and saves the net. Where conversionTargetOf() gives none, it is saved as it is.
ConvertResult convertNet(const Model& model, const ConvertRequest& request, const Progress& progress = {});
Json toJson(const ConvertResult& result);

}  // namespace kerf
