#pragma once

#include <exception>
#include <functional>
#include <stop_token>
#include <string_view>

namespace kerf {

/// Thrown out of a job that was asked to stop. It is no Error, so nothing reports it as a fault.
struct Cancelled : std::exception {};

/// How a long job tells its caller where it is, and learns that it should stop. The default does neither.
struct Progress {
    std::stop_token stop{};
    std::function<void(std::string_view stage, double fraction)> listener{};

    void checkCancelled() const {
        if (stop.stop_requested()) throw Cancelled();
    }
    /// `fraction` runs from 0 to 1, and is negative where it is unknown.
    void report(std::string_view stage, double fraction = -1) const {
        checkCancelled();
        if (listener) listener(stage, fraction);
    }
};

}  // namespace kerf
