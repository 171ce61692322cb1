#pragma once

#include <cstdint>

/// Input past these is refused at once. docs/formats.md lists them for users.
namespace kerf::limits {

constexpr int64_t ops = 2'000'000;
/// Canonical ops, once nested nets and functions are put in place.
constexpr int64_t steps = 8'000'000;
constexpr int nesting = 32;
constexpr int rank = 32;
constexpr int64_t tensorBytes = int64_t{64} << 30;
constexpr int64_t windowElements = int64_t{1} << 26;
/// Of a loop that does not scan a tensor.
constexpr int64_t loopIterations = 1'000'000;

}  // namespace kerf::limits
