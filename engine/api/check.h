#pragma once

#include "engine/api/run_setup.h"
#include "engine/runtime/check/device_check.h"

/// Comparing a device with the reference kernels.
namespace kerf {

struct CheckReport {
    std::vector<CheckResult> checks{};
    Notes notes{};

    bool hasFailed() const;
    /// Why the checks do not prove the device right though none failed; empty if they do.
    std::string whyUnverified() const;
};

/// One check for each output of the net.
CheckReport checkOnNet(const Snapshot& snapshot, const RunSettings& settings, const Progress& progress = {});
/// One check for each of Kerf's sample kernels.
CheckReport checkDevice(const std::string& device, const RunOptions& options, const Progress& progress = {});

/// "passed", "failed", "skipped" or "not verified", and the reason.
std::pair<std::string, std::string> verdictOf(const CheckResult& result);
Json toJson(const CheckReport& report);

}  // namespace kerf
