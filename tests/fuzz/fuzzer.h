#pragma once

#include <random>
#include <string>
#include <vector>

#include "engine/base/error.h"
#include "engine/base/files.h"

namespace kerf::fuzz {

using Seeds = std::vector<std::string>;
using Dice = std::mt19937;

/// One reader, with all that Kerf does with what it reads.
struct Fuzzer {
    std::string_view name;
    /// It may throw an Error, or be cancelled. Anything else is a finding.
    void (*use)(const Path& file);
    /// Valid files to start from. `scratch` is a path to write to.
    Seeds (*seeds)(const Path& scratch);
    /// A change that keeps the file's structure; empty if the bytes have none.
    std::string (*mutate)(const std::string& bytes, Dice& dice) = nullptr;
};

std::vector<Fuzzer> netFuzzers();
/// For the files and options that come with a net.
std::vector<Fuzzer> companionFuzzers();

inline Path sampleNet() { return Path(KERF_SOURCE_FOLDER) / "resources/samples/keyword_spotter"; }

/// Runs one stage of a job, whose refusal must not keep the later stages from their turn.
template <class Work>
void attempt(const Work& work) {
    try {
        work();
    } catch (const Error&) {
        return;
    }
}

}  // namespace kerf::fuzz
