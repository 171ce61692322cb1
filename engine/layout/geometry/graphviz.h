#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/base/progress.h"

namespace kerf::layout {

/// Graphviz's dot, run as child processes. It caches the results, so that after an edit only the bands which
/// changed are laid out again. Safe from any thread.
class Graphviz {
public:
    explicit Graphviz(std::string program = "dot") : m_program(std::move(program)) {}

    /// Each graph is the statements of a digraph whose nodes are named 0, 1, 2 and so on. Gives the x of every node of
    /// each, in points; nothing for a graph that dot gave up on. Throws an Error if dot does not work at all.
    std::vector<std::vector<double>> place(const std::vector<std::string>& graphs, const Progress& progress);

private:
    std::string m_program;
    std::mutex m_mutex;
    std::unordered_map<std::string, std::vector<double>> m_answers;
    size_t m_answerBytes = 0;
};

}  // namespace kerf::layout
