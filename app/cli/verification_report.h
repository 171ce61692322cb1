#pragma once

#include "app/cli/output.h"
#include "app/options/command_line.h"
#include "engine/transform/verify.h"

namespace kerf {

/// --no-verify, --inputs, --tolerance, --threads
Options verifyOptions();
VerifyOptions verifyOptionsFrom(const Arguments& arguments);
/// --tolerance; 0 without it.
double toleranceFrom(const Arguments& arguments);

Json toJson(const Verification& verification);

}  // namespace kerf
