#include "engine/layout/geometry/graphviz.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <deque>
#include <thread>
#include <utility>

#include "engine/base/error.h"
#include "engine/base/system_error.h"
#include "engine/base/text.h"

namespace kerf::layout {
namespace {

constexpr size_t bytesWorthProcess = 16 << 10;
constexpr size_t maxProcesses = 8;
constexpr size_t maxRememberedBytes = 32 << 20;
constexpr double pointsPerInch = 72;

/// OpenCL drivers call setenv() as they load, which frees the list in `environ` under any other thread that uses it.
const std::vector<char*> startingEnvironment = [] {
    char** end = environ;
    while (*end) ++end;
    return std::vector<char*>(environ, end + 1);
}();

class Descriptor {
public:
    explicit Descriptor(int number = -1) : m_number(number) {}
    ~Descriptor() { reset(); }
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;

    int number() const { return m_number; }
    void reset(int number = -1) {
        if (m_number >= 0) close(m_number);
        m_number = number;
    }

private:
    int m_number;
};

/// One run of dot over many graphs. It is killed if it is still running when this goes.
class DotProcess {
public:
    DotProcess(const std::string& program, std::string_view input) {
        // The input is a file in memory, so writing it can neither block nor raise SIGPIPE.
        const Descriptor file(memfd_create("bands", MFD_CLOEXEC));
        int ends[2];
        if (m_errors.number() < 0 || pwrite(file.number(), input.data(), input.size(), 0) != ssize_t(input.size()) ||
            pipe2(ends, O_CLOEXEC) != 0) {
            fail("cannot pass the net to Graphviz: {}", lastSystemError());
        }
        m_output.reset(ends[0]);
        const Descriptor writingEnd(ends[1]);

        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, file.number(), STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, writingEnd.number(), STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, m_errors.number(), STDERR_FILENO);
        const char* arguments[] = {program.c_str(), "-Tplain", nullptr};
        errno = posix_spawnp(&m_process, program.c_str(), &actions, nullptr, const_cast<char**>(arguments),
                             startingEnvironment.data());
        const std::string failure = errno == 0 ? "" : lastSystemError();
        posix_spawn_file_actions_destroy(&actions);
        require(failure.empty(), "cannot run \"{}\" to lay out the net: {}. It comes with the package graphviz",
                program, failure);
    }
    ~DotProcess() {
        kill(m_process, SIGKILL);
        waitpid(m_process, nullptr, 0);
    }
    DotProcess(const DotProcess&) = delete;
    DotProcess& operator=(const DotProcess&) = delete;

    /// Negative once dot has ended.
    int output() const { return m_output.number(); }
    std::vector<std::vector<double>>& answers() { return m_answers; }
    /// The start of what dot wrote to its standard error.
    std::string complaint() const {
        char buffer[300];
        const ssize_t size = pread(m_errors.number(), buffer, sizeof buffer, 0);
        return fmt::to_string(fmt::join(splitList({buffer, size_t(std::max<ssize_t>(size, 0))}, '\n'), " "));
    }

    void readMore() {
        char buffer[1 << 16];
        const ssize_t size = read(m_output.number(), buffer, sizeof buffer);
        if (size <= 0) {
            if (size == 0 || errno != EINTR) m_output.reset();
            return;
        }
        m_unread.append(buffer, size);
        size_t start = 0;
        for (size_t end = 0; (end = m_unread.find('\n', start)) != std::string::npos; start = end + 1) {
            readLine(std::string_view(m_unread).substr(start, end - start));
        }
        m_unread.erase(0, start);
    }

private:
    /// The plain format has a line "node NAME X Y ..." for each node, in inches, and "stop" after each graph.
    void readLine(std::string_view line) {
        if (line.starts_with("stop")) m_answers.push_back(std::exchange(m_current, {}));
        if (!line.starts_with("node ")) return;
        const char* end = line.data() + line.size();
        uint16_t node = 0;
        double inches = 0;
        const char* afterName = std::from_chars(line.data() + 5, end, node).ptr;
        if (afterName < end) std::from_chars(afterName + 1, end, inches);
        if (node >= m_current.size()) m_current.resize(node + 1);
        m_current[node] = std::round(inches * pointsPerInch);
    }

    pid_t m_process = 0;
    Descriptor m_output;
    Descriptor m_errors{memfd_create("errors", MFD_CLOEXEC)};
    std::string m_unread;
    std::vector<double> m_current;
    std::vector<std::vector<double>> m_answers;
};

void readToEnd(std::deque<DotProcess>& processes, size_t graphs, const Progress& progress) {
    while (std::ranges::any_of(processes, [](const DotProcess& process) { return process.output() >= 0; })) {
        std::vector<pollfd> outputs;
        for (const DotProcess& process : processes) outputs.push_back({process.output(), POLLIN, 0});
        poll(outputs.data(), outputs.size(), 20);
        size_t answered = 0;
        for (int i = 0; i < outputs.size(); ++i) {
            if (outputs[i].revents != 0) processes[i].readMore();
            answered += processes[i].answers().size();
        }
        progress.report("Graphviz", double(answered) / double(graphs));
    }
}

std::vector<std::vector<double>> runDot(const std::string& program, const std::vector<const std::string*>& graphs,
                                        const Progress& progress) {
    size_t bytes = 0;
    for (const std::string* graph : graphs) bytes += graph->size();
    const size_t cores = std::max(1U, std::thread::hardware_concurrency());
    const size_t count = std::min({bytes / bytesWorthProcess + 1, graphs.size(), cores, maxProcesses});

    std::deque<DotProcess> processes;
    for (size_t first = 0; first < count; ++first) {
        std::string input;
        for (size_t i = first; i < graphs.size(); i += count) input += "digraph{" + *graphs[i] + "}\n";
        processes.emplace_back(program, input);
    }
    readToEnd(processes, graphs.size(), progress);

    std::vector<std::vector<double>> answers(graphs.size());
    for (size_t i = 0; i < graphs.size(); ++i) {
        auto& given = processes[i % count].answers();
        if (i / count < given.size()) answers[i] = std::move(given[i / count]);
    }
    if (!graphs.empty() && std::ranges::all_of(answers, &std::vector<double>::empty)) {
        const std::string complaint = processes.front().complaint();
        fail("\"{}\" ended without laying out the net. {}", program,
             complaint.empty() ? "Check that Graphviz works" : "It said: " + complaint);
    }
    return answers;
}

}  // namespace

std::vector<std::vector<double>> Graphviz::place(const std::vector<std::string>& graphs, const Progress& progress) {
    std::vector<std::vector<double>> answers(graphs.size());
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
    std::vector<std::vector<double>> fresh = runDot(m_program, missing, progress);

    const std::scoped_lock lock(m_mutex);
    if (m_answerBytes > maxRememberedBytes) {
        m_answers.clear();
        m_answerBytes = 0;
    }
    for (int i = 0; i < missing.size(); ++i) {
        if (!fresh[i].empty() && m_answers.emplace(*missing[i], fresh[i]).second) m_answerBytes += missing[i]->size();
        answers[missing[i] - graphs.data()] = std::move(fresh[i]);
    }
    m_graphsRun += int(missing.size());
    return answers;
}

int Graphviz::graphsRun() const {
    const std::scoped_lock lock(m_mutex);
    return m_graphsRun;
}

}  // namespace kerf::layout
