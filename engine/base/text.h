#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kerf {

std::string_view trimmed(std::string_view text);
std::string lowercase(std::string_view text);
/// The trimmed, non-empty pieces between separators.
std::vector<std::string> splitList(std::string_view text, char separator);
std::optional<int64_t> parseInteger(std::string_view text);

/// Makes any name a safe file name, as Python's urllib.parse.quote(name, safe="") does.
std::string percentEncoded(std::string_view name);
std::string percentDecoded(std::string_view text);
/// Valid UTF-8 on one line: control characters and stray bytes are written as \xNN.
std::string printable(std::string_view name);

/// The candidate that `word` is most likely a slip for, if any is close.
std::optional<std::string> nearestName(std::string_view word, std::span<const std::string> candidates);

/// "4.1 MB"
std::string formatBytes(double bytes);
/// "8.2 G"
std::string formatCount(double count);
/// "1 op", "2 ops"
std::string counted(int64_t count, std::string_view noun);

}  // namespace kerf
