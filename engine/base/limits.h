#pragma once

#include <cstdint>

/// Input past these is refused at once. docs/formats.md lists them for users.
namespace kerf::limits {

constexpr int64_t ops = 5'000'000;
constexpr int nesting = 32;
constexpr int rank = 32;
constexpr int64_t tensorBytes = int64_t{64} << 30;
constexpr int64_t loopIterations = 10'000'000;

}  // namespace kerf::limits
