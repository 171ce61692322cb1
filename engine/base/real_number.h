#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace kerf {

/// Nothing unless the whole text is a number. It does not depend on the locale.
inline std::optional<double> parseReal(std::string_view text) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace kerf
