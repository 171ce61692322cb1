#include "engine/base/platform/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "engine/base/error.h"
#include "engine/base/system_error.h"

// Not Boost.Process: in 1.74 its pipes leak into other children, and it prefers a program in the current folder to
// PATH.
namespace kerf::platform {
namespace {

/// OpenCL drivers call setenv() as they load, which frees the list in `environ` under any other thread that uses it.
const std::vector<char*> startingEnvironment = [] {
    char** end = environ;
    while (*end) ++end;
    return std::vector<char*>(environ, end + 1);
}();

}  // namespace

Process::Process(const std::vector<std::string>& command) : m_errors(memfd_create("errors", MFD_CLOEXEC)) {
    // The input is a socket, since a write to a closed pipe would raise SIGPIPE.
    int ends[2];
    if (!m_errors.isOpen() || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        throw Error(lastSystemError());
    const Descriptor childInput(ends[0]);
    m_input.reset(ends[1]);
    if (pipe2(ends, O_CLOEXEC) != 0) throw Error(lastSystemError());
    m_output.reset(ends[0]);
    const Descriptor childOutput(ends[1]);

    std::vector<char*> arguments;
    for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, childInput.number(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, childOutput.number(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, m_errors.number(), STDERR_FILENO);
    const int cause =
        posix_spawnp(&m_id, command[0].c_str(), &actions, nullptr, arguments.data(), startingEnvironment.data());
    posix_spawn_file_actions_destroy(&actions);
    if (cause != 0) throw Error(std::generic_category().message(cause));
}

Process::~Process() {
    kill(m_id, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(m_id, nullptr, 0));
}

void Process::exchange(std::deque<Process>& processes, std::chrono::milliseconds timeout) {
    std::vector<pollfd> events;
    for (const Process& process : processes) {
        const bool hasInput = !process.m_queued.empty() || process.m_endsInput;
        events.push_back({hasInput ? process.m_input.number() : -1, POLLOUT, 0});
        events.push_back({process.m_output.number(), POLLIN, 0});
    }
    poll(events.data(), events.size(), int(timeout.count()));
    for (size_t i = 0; i < processes.size(); ++i) {
        if (events[2 * i].revents != 0) processes[i].send();
        if (events[2 * i + 1].revents != 0) processes[i].receive();
    }
}

void Process::send() {
    const std::string_view rest = std::string_view(m_queued).substr(m_sent);
    const ssize_t count = ::send(m_input.number(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN) return;
    m_sent += count < 0 ? rest.size() : count;
    if (m_sent < m_queued.size()) return;
    m_queued.clear();
    m_sent = 0;
    if (m_endsInput) m_input.reset();
}

void Process::receive() {
    char buffer[1 << 16];
    const ssize_t count = TEMP_FAILURE_RETRY(read(m_output.number(), buffer, sizeof buffer));
    if (count > 0) m_received.append(buffer, count);
    if (count <= 0) m_output.reset();
}

std::string Process::errors(size_t maxBytes) const {
    std::string text(maxBytes, '\0');
    text.resize(std::max<int64_t>(readAt(m_errors, 0, maxBytes, text.data()), 0));
    return text;
}

}  // namespace kerf::platform
