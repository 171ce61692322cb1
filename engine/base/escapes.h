#pragma once

#include <string>
#include <string_view>

namespace kerf {

bool isUtf8(std::string_view text);
/// Turns each `prefix` that two hex digits follow into that byte. With the prefix \x it undoes printable().
std::string hexDecoded(std::string_view text, std::string_view prefix);

}  // namespace kerf
