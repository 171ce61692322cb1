#pragma once

#include <cstdint>
#include <type_traits>

namespace kerf {

/// Integer elements wrap when they overflow, which in C++ only unsigned ones may do.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

inline constexpr auto wrappingSum = []<class T>(T a, T b) { return T(Wrapping<T>(a) + Wrapping<T>(b)); };
inline constexpr auto wrappingProduct = []<class T>(T a, T b) { return T(Wrapping<T>(a) * Wrapping<T>(b)); };

}  // namespace kerf
