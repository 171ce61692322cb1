#pragma once

#include <chrono>

namespace kerf {

using Milliseconds = std::chrono::duration<double, std::milli>;

class Stopwatch {
public:
    Milliseconds elapsed() const { return Clock::now() - m_start; }
    /// The time since the start or the last lap.
    Milliseconds lap() {
        const Clock::time_point start = m_start;
        m_start = Clock::now();
        return m_start - start;
    }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point m_start = Clock::now();
};

}  // namespace kerf
