#include "engine/base/error.h"

namespace kerf {

std::string toString(const Ints& values) { return fmt::format("[{}]", fmt::join(values, ",")); }

void throwError(fmt::string_view format, fmt::format_args args) { throw Error(fmt::vformat(format, args)); }

}  // namespace kerf
