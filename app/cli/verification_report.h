#pragma once

#include "app/cli/output.h"
#include "app/options/command_line.h"
#include "engine/transform/verify.h"

namespace kerf {

/// --no-verify, --inputs, --tolerance, --threads
Options verifyOptions();
VerifyOptions verifyOptionsFrom(const Arguments& arguments);
/// Loads MODEL. A weight that the samples feed is an input with a default, whatever the file made it look like.
Model loadFedModel(const Arguments& arguments, const VerifyOptions& options);
/// --tolerance; 0 without it.
double toleranceFrom(const Arguments& arguments);

Json toJson(const Verification& verification);

}  // namespace kerf
