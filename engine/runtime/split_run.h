#pragma once

#include "engine/runtime/executor.h"

namespace kerf {

/// Runs a net as a series of subgraphs, each compiled by its device when its turn first comes. So a subgraph may be
/// given shapes that only running the earlier ones reveals. An observer sees each one's outputs before they are freed.
std::unique_ptr<CompiledSubgraph> makeSplitRun(GraphPtr graph, Executor::Setup setup);

}  // namespace kerf
