#include "engine/base/platform/system.h"

#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "engine/base/text.h"

namespace kerf::platform {

uint64_t totalMemory() {
    struct sysinfo machine{};
    sysinfo(&machine);
    return (uint64_t{machine.totalram} + machine.totalswap) * machine.mem_unit;
}

void* allocateAligned(size_t bytes) {
    // Huge pages spare large tensors most of their page faults and TLB misses.
    constexpr size_t hugePage = 2 << 20;
    const size_t alignment = bytes >= hugePage ? hugePage : bytes >= 256 ? 64 : 16;
    void* memory = nullptr;
    if (posix_memalign(&memory, alignment, std::max<size_t>(bytes, 1)) != 0) return nullptr;
    if (alignment == hugePage) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

std::string processorName() {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);) {
        if (line.starts_with("model name")) return std::string(trimmed(line.substr(line.find(':') + 1)));
    }
    return "CPU";
}

VectorIsa bestVectorIsa() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("x86-64-v4")) return VectorIsa::Avx512;
    if (__builtin_cpu_supports("x86-64-v3")) return VectorIsa::Avx2;
    if (__builtin_cpu_supports("x86-64-v2")) return VectorIsa::Sse4;
#endif
    return VectorIsa::Baseline;
}

int64_t threadId() { return gettid(); }

bool threadExists(int64_t id) { return kill(pid_t(id), 0) == 0 || errno != ESRCH; }

bool matchesWildcard(const std::string& pattern, const std::string& text) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

}  // namespace kerf::platform
