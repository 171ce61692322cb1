#pragma once

#include <cstdint>
#include <string>

/// The machine and its operating system. Only this folder includes system headers.
namespace kerf::platform {

/// Physical memory and swap, in bytes.
uint64_t totalMemory();
/// Memory that is aligned for vector loads, to be released with std::free(). Null if there is none.
void* allocateAligned(size_t bytes);

/// "CPU" where it is unknown.
std::string processorName();

enum class VectorIsa { Baseline, Sse4, Avx2, Avx512 };
/// The widest vector instructions that this processor has, beyond those that every build may use.
VectorIsa bestVectorIsa();

/// Unique among the threads of all running processes.
int64_t threadId();
bool threadExists(int64_t id);

/// With the shell's wildcards: *, ? and [...].
bool matchesWildcard(const std::string& pattern, const std::string& text);

}  // namespace kerf::platform
