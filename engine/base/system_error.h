#pragma once

#include <cerrno>
#include <string>
#include <system_error>

namespace kerf {

/// What errno says, as in "No space left on device".
inline std::string lastSystemError() { return std::generic_category().message(errno); }

}  // namespace kerf
