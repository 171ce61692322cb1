#pragma once

#include "app/options/net_options.h"
#include "engine/transform/verify.h"

namespace kerf {

/// --tolerance, --strict
Options comparisonOptions();
/// Those, and --no-verify, --inputs, --threads
Options verifyOptions();
VerifyOptions verifyOptionsFrom(const Arguments& arguments);
/// --tolerance; 0 without it.
double toleranceFrom(const Arguments& arguments);

}  // namespace kerf
