#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/ir/graph/graph.h"

/// What the use cases and their reports share.
namespace kerf {

using Json = nlohmann::json;
struct Verdict;

/// Lines for the user about something that did not stop the job.
using Notes = std::vector<std::string>;

/// A request whose parts are each valid but make no sense together. The command line exits with 2.
struct UsageError : Error {
    using Error::Error;
};

/// A count of bytes or FLOPs: a whole number, where 64 bits can hold it.
Json wholeNumber(double amount);
Json toJson(const Verdict& verdict);

}  // namespace kerf
