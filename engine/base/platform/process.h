#pragma once

#include <chrono>
#include <deque>
#include <string>
#include <vector>

#include "engine/base/platform/file_io.h"

namespace kerf::platform {

/// A child process, which is killed if it still runs when this is destroyed. Only exchange() waits, so a caller stays
/// free to cancel.
class Process {
public:
    /// The first word is the program, which is looked for in PATH. Throws an Error with the system's reason.
    explicit Process(const std::vector<std::string>& command);
    ~Process();
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;

    /// Queues bytes for its standard input. They are dropped if it no longer reads.
    void write(std::string_view bytes) { m_queued += bytes; }
    /// Its input ends after the queued bytes.
    void endInput() { m_endsInput = true; }

    /// Sends queued input and receives output, for all of them. It waits at most `timeout` for one to be ready.
    static void exchange(std::deque<Process>& processes, std::chrono::milliseconds timeout);

    /// What it has written to its standard output. The caller erases what it has used.
    std::string& output() { return m_received; }
    bool hasOutputEnded() const { return !m_output.isOpen(); }
    /// The start of what it has written to its standard error.
    std::string errors(size_t maxBytes) const;

private:
    void send();
    void receive();

    int m_id = 0;
    Descriptor m_input;
    Descriptor m_output;
    Descriptor m_errors;
    std::string m_queued;
    size_t m_sent = 0;  ///< Of m_queued.
    bool m_endsInput = false;
    std::string m_received;
};

}  // namespace kerf::platform
