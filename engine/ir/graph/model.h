#pragma once

#include <string>
#include <utility>
#include <vector>

#include "engine/base/files.h"
#include "engine/base/stopwatch.h"
#include "engine/ir/graph/graph.h"

namespace kerf {

class Dialect;

/// A net with all that its files held. Copies are cheap; an edit is a copy with another graph.
struct Model {
    const Dialect* dialect = nullptr;
    GraphPtr graph{};
    /// Every file that it was read from, the net first. Empty for a model made in memory.
    std::vector<Path> files{};
    /// The net's own arguments or metadata. They are saved.
    std::vector<Attribute> arguments{};
    /// Facts to show: producer, IR version, opsets. They are not saved.
    std::vector<std::pair<std::string, std::string>> properties{};
    /// Oddities that the reader coped with, for the user.
    std::vector<std::string> warnings{};
    RecordPtr record{};
    /// How long the reader took to bring the net into SSA form, in a format that is not so already.
    Milliseconds ssaTime{};
};

}  // namespace kerf
