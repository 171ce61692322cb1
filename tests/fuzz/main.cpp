// kerf_fuzz --NAME [libFuzzer's flags] [FILE...]
// Fuzzes one reader, with its corpus and findings in fuzz/NAME under the build folder, or replays the given files.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "engine/base/progress.h"
#include "tests/fuzz/fuzzer.h"

namespace kerf::fuzz {
namespace {

Fuzzer fuzzer;
Path scratch;

Fuzzer fuzzerNamed(std::string_view name) {
    std::string names;
    for (const auto& group : {netFuzzers(), companionFuzzers()}) {
        for (const Fuzzer& candidate : group) {
            if (candidate.name == name) return candidate;
            names += fmt::format(" --{}", candidate.name);
        }
    }
    fmt::print(stderr, "Name a fuzzer:{}\n", names);
    std::exit(2);
}

/// Unlike writeFile(), this does not wait for the disk.
void store(const Path& path, std::string_view bytes) { std::ofstream(path, std::ios::binary) << bytes; }

std::vector<std::string> start(std::vector<std::string> words) {
    // libFuzzer ignores a word with two dashes, and passes it on to the processes that it starts.
    const auto name = std::ranges::find_if(words, [](const std::string& word) { return word.starts_with("--"); });
    fuzzer = fuzzerNamed(name == words.end() ? "" : name->substr(2));
    const Path home = Path(KERF_BUILD_FOLDER) / "fuzz" / fuzzer.name;
    scratch = fmt::format("/dev/shm/kerf-fuzz-{}/input", getpid());  // A disk would take most of the time.
    create_directories(scratch.parent_path());
    std::atexit([] { remove_all(scratch.parent_path()); });

    const bool replays = std::any_of(words.begin() + 1, words.end(), [](const auto& word) { return word[0] != '-'; });
    words.insert(words.begin() + 1, {"-timeout=20", "-print_funcs=0", "-rss_limit_mb=4096", "-max_len=65536",
                                     "-artifact_prefix=" + home.string() + "/"});
    if (replays) return words;
    create_directories(home / "corpus");
    int index = 0;
    for (const std::string& seed : fuzzer.seeds(scratch)) store(home / "corpus" / fmt::format("seed{}", index++), seed);
    words.push_back(home / "corpus");
    return words;
}

}  // namespace
}  // namespace kerf::fuzz

// A large allocation fails as it would on a small machine, where the sanitizer's own operator would abort.
void* operator new(size_t bytes) {
    if (void* memory = std::malloc(bytes)) return memory;
    throw std::bad_alloc();
}

extern "C" {

// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer calls it by this name.
const char* __asan_default_options() {
    return "allocator_may_return_null=1:max_allocation_size_mb=128:alloc_dealloc_mismatch=0:quarantine_size_mb=32:"
           "malloc_context_size=4";
}

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

int LLVMFuzzerInitialize(int* count, char*** arguments) {
    static std::vector<std::string> words = kerf::fuzz::start({*arguments, *arguments + *count});
    static std::vector<char*> pointers;
    for (std::string& word : words) pointers.push_back(word.data());
    *count = int(pointers.size());
    *arguments = pointers.data();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace kerf::fuzz;
    store(scratch, {reinterpret_cast<const char*>(data), size});
    try {
        attempt([] { fuzzer.use(scratch); });
    } catch (const kerf::Cancelled&) {
        return -1;  // Slow inputs stay out of the corpus.
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
    using namespace kerf::fuzz;
    Dice dice(seed);
    const bool keepsStructure = fuzzer.mutate && dice() % 8 != 0;
    const std::string changed = keepsStructure ? fuzzer.mutate({data, data + size}, dice) : "";
    if (changed.empty() || changed.size() > capacity) return LLVMFuzzerMutate(data, size, capacity);
    std::ranges::copy(changed, data);
    return changed.size();
}
}
