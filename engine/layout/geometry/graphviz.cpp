#include "engine/layout/geometry/graphviz.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <thread>

#include "engine/base/error.h"
#include "engine/base/platform/process.h"
#include "engine/base/text.h"

namespace kerf::layout {
namespace {

constexpr size_t bytesWorthProcess = 16 << 10;
constexpr size_t maxProcesses = 8;
constexpr size_t maxCachedBytes = 32 << 20;
constexpr double pointsPerInch = 72;

using platform::Process;
using Positions = std::vector<double>;

/// The plain format has a line "node NAME X Y ..." for each node, in inches.
Positions parsePositions(std::string_view graph) {
    constexpr std::string_view nodeLine = "\nnode ";
    const char* end = graph.data() + graph.size();
    Positions positions;
    for (size_t at = graph.find(nodeLine); at != std::string_view::npos; at = graph.find(nodeLine, at + 1)) {
        uint16_t node = 0;
        double inches = 0;
        const char* afterName = std::from_chars(graph.data() + at + nodeLine.size(), end, node).ptr;
        if (afterName < end) std::from_chars(afterName + 1, end, inches);
        if (node >= positions.size()) positions.resize(node + 1);
        positions[node] = std::round(inches * pointsPerInch);
    }
    return positions;
}

/// Takes the first graph out of dot's output, if all of it is there.
std::optional<Positions> takeGraph(std::string& output) {
    constexpr std::string_view lastLine = "\nstop\n";
    const size_t end = output.find(lastLine);
    if (end == std::string::npos) return std::nullopt;
    Positions positions = parsePositions(std::string_view(output).substr(0, end));
    output.erase(0, end + lastLine.size());
    return positions;
}

std::vector<Positions> runDot(const std::string& program, const std::vector<const std::string*>& graphs,
                              const Progress& progress) {
    size_t bytes = 0;
    for (const std::string* graph : graphs) bytes += graph->size();
    const size_t cores = std::max(1U, std::thread::hardware_concurrency());
    const size_t count = std::min({bytes / bytesWorthProcess + 1, graphs.size(), cores, maxProcesses});

    // Process i lays out the graphs i, i + count and so on.
    std::deque<Process> processes;
    for (size_t first = 0; first < count; ++first) {
        try {
            processes.emplace_back(std::vector<std::string>{program, "-Tplain"});
        } catch (const Error& error) {
            fail("cannot run \"{}\" to lay out the net: {}. It comes with the package graphviz", program, error.what());
        }
        for (size_t i = first; i < graphs.size(); i += count) processes.back().write("digraph{" + *graphs[i] + "}\n");
        processes.back().endInput();
    }

    std::vector<Positions> answers(graphs.size());
    std::vector<size_t> taken(count);
    for (size_t answered = 0; !std::ranges::all_of(processes, &Process::hasOutputEnded);) {
        Process::exchange(processes, std::chrono::milliseconds(20));
        for (size_t first = 0; first < count; ++first) {
            for (std::optional<Positions> graph; (graph = takeGraph(processes[first].output())); ++answered) {
                if (const size_t i = first + count * taken[first]++; i < answers.size()) answers[i] = std::move(*graph);
            }
        }
        progress.report("Graphviz", double(answered) / double(graphs.size()));
    }
    if (!graphs.empty() && std::ranges::all_of(answers, &Positions::empty)) {
        const std::string errors = fmt::to_string(fmt::join(splitList(processes.front().errors(300), '\n'), " "));
        fail("\"{}\" ended without laying out the net. {}", program,
             errors.empty() ? "Check that Graphviz works" : "It said: " + errors);
    }
    return answers;
}

}  // namespace

std::vector<Positions> Graphviz::place(const std::vector<std::string>& graphs, const Progress& progress) {
    std::vector<Positions> answers(graphs.size());
    std::vector<const std::string*> missing;
    {
        const std::scoped_lock lock(m_mutex);
        for (int i = 0; i < graphs.size(); ++i) {
            const auto known = m_answers.find(graphs[i]);
            if (known == m_answers.end()) {
                missing.push_back(&graphs[i]);
            } else {
                answers[i] = known->second;
            }
        }
    }
    std::vector<Positions> fresh = runDot(m_program, missing, progress);

    const std::scoped_lock lock(m_mutex);
    if (m_answerBytes > maxCachedBytes) {
        m_answers.clear();
        m_answerBytes = 0;
    }
    for (int i = 0; i < missing.size(); ++i) {
        if (!fresh[i].empty() && m_answers.emplace(*missing[i], fresh[i]).second) m_answerBytes += missing[i]->size();
        answers[missing[i] - graphs.data()] = std::move(fresh[i]);
    }
    return answers;
}

}  // namespace kerf::layout
