#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace kerf {

using Ints = std::vector<int64_t>;

/// "[1,3,224,224]"
std::string toString(const Ints& values);

/// Bad input, or a request that cannot be met. The message is for the user and names the cause.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

[[noreturn]] void throwError(fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
    throwError(format, fmt::make_format_args(args...));
}

template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... args) {
    if (!condition) throwError(format, fmt::make_format_args(args...));
}

/// Runs `work`, and puts "`context`: " before the message of any Error that it throws.
template <class Work>
decltype(auto) withContext(std::string_view context, const Work& work) {
    try {
        return work();
    } catch (const Error& error) {
        fail("{}: {}", context, error.what());
    }
}

template <class T>
concept Printable = requires(const T& value) {
    { toString(value) } -> std::convertible_to<std::string_view>;
};

}  // namespace kerf

/// Whatever has a toString() can stand in a message.
template <kerf::Printable T>
struct fmt::formatter<T> : fmt::formatter<std::string_view> {
    auto format(const T& value, fmt::format_context& context) const {
        using kerf::toString;
        return fmt::formatter<std::string_view>::format(toString(value), context);
    }
};
