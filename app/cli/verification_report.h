#pragma once

#include "app/cli/output.h"
#include "app/options/command_line.h"
#include "engine/transform/verify.h"

namespace kerf {

/// --tolerance, --strict
Options comparisonOptions();
/// Those, and --no-verify, --inputs, --threads
Options verifyOptions();
VerifyOptions verifyOptionsFrom(const Arguments& arguments);
/// Loads MODEL. A weight that the samples feed is an input with a default, whatever the file made it look like.
Model loadFedModel(const Arguments& arguments, const VerifyOptions& options);
/// --tolerance; 0 without it.
double toleranceFrom(const Arguments& arguments);

/// With --strict, the message for a verdict that falls short of "passed" with no mismatch. Else nothing.
std::optional<std::string> strictFailure(const Arguments& arguments, const Verdict& verdict);
/// Saves the net as -o says, and gives the file. One that is not wholly verified is refused with --strict, and never
/// replaces its source.
Path saveResult(const Arguments& arguments, const Model& source, const Model& result, const Verdict& verdict);

Json toJson(const Verdict& verdict);

}  // namespace kerf
