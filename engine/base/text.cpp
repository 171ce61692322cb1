#include "engine/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

#include "engine/base/escapes.h"

namespace kerf {
namespace {

size_t editDistance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size(); ++j) {
            const size_t replaced = diagonal + (letter != b[j]);
            diagonal = row[j + 1];
            row[j + 1] = std::min({replaced, diagonal + 1, row[j] + 1});
        }
    }
    return row.back();
}

std::string withPrefix(double value, std::string_view unit) {
    constexpr std::array prefixes = {"", "k", "M", "G", "T", "P"};
    size_t step = 0;
    for (; std::abs(value) >= 999.5 && step + 1 < prefixes.size(); ++step) value /= 1000;
    const int decimals = step > 0 && std::abs(value) < 99.95 ? 1 : 0;
    return std::string(trimmed(fmt::format("{:.{}f} {}{}", value, decimals, prefixes[step], unit)));
}

}  // namespace

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view spaces = " \t\r\n";
    const size_t first = text.find_first_not_of(spaces);
    return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

std::string lowercase(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
    return lower;
}

std::vector<std::string> splitList(std::string_view text, char separator) {
    std::vector<std::string> pieces;
    for (size_t start = 0; start <= text.size();) {
        const size_t end = std::min(text.find(separator, start), text.size());
        if (const std::string_view piece = trimmed(text.substr(start, end - start)); !piece.empty())
            pieces.emplace_back(piece);
        start = end + 1;
    }
    return pieces;
}

std::optional<int64_t> parseInteger(std::string_view text) {
    text = trimmed(text);
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::string percentEncoded(std::string_view name) {
    std::string encoded;
    for (const unsigned char byte : name) {
        const bool plain =
            byte < 128 && (std::isalnum(byte) || byte == '_' || byte == '.' || byte == '-' || byte == '~');
        encoded += plain ? std::string(1, char(byte)) : fmt::format("%{:02X}", byte);
    }
    return encoded;
}

std::string percentDecoded(std::string_view text) { return hexDecoded(text, "%"); }

std::string printable(std::string_view name) {
    const bool isValid = isUtf8(name);
    std::string shown;
    for (const unsigned char byte : name) {
        if (byte < 32 || byte == 127 || (byte > 127 && !isValid)) {
            shown += fmt::format("\\x{:02X}", byte);
        } else {
            shown += char(byte);
        }
    }
    return shown;
}

std::optional<std::string> nearestName(std::string_view word, std::span<const std::string> candidates) {
    std::optional<std::string> nearest;
    size_t best = word.size() / 3 + 2;
    for (const std::string& candidate : candidates) {
        if (std::abs(std::ssize(word) - std::ssize(candidate)) >= best) continue;
        const size_t distance = editDistance(lowercase(word), lowercase(candidate));
        if (distance < best) std::tie(best, nearest) = std::pair(distance, candidate);
    }
    return nearest;
}

std::string formatBytes(double bytes) { return withPrefix(bytes, "B"); }

std::string formatCount(double count) { return withPrefix(count, ""); }

std::string counted(int64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace kerf
