#pragma once

#include "engine/base/text.h"
#include "tests/support/suite.h"

namespace kerf::test {

/// Runs `kerf` with the words of the line. A word that starts with @ names a file in the folder.
inline ToolResult runKerfIn(const ScratchFolder& folder, std::string_view line) {
    std::vector<std::string> words = splitList(line, ' ');
    for (std::string& word : words) word = word.starts_with('@') ? (folder / word.substr(1)).string() : word;
    return runKerf(words);
}

}  // namespace kerf::test
