#pragma once

#include "engine/runtime/check/kernel_cases.h"
#include "engine/runtime/check/reference.h"

namespace kerf {

/// One comparison of a device with the reference kernels.
struct CheckResult {
    std::string name;
    double deviation = 0;      ///< The largest error of any output, over that output's largest magnitude.
    std::string failure{};     ///< Empty if it passed.
    Refusal refusal{};         ///< Why it was not run.
    std::string unverified{};  ///< Why its agreeing proves nothing; empty if it does prove something.
};

CheckResult checkKernels(const KernelCase& sample, const Device& device, const RunOptions& options = {});

/// Runs a net by `schedule` and on `cpu`, and gives a result for each output. Where the answers to `inputs` are
/// uninformative, it also draws others.
std::vector<CheckResult> checkNet(const GraphPtr& graph, const Schedule& schedule, const NamedTensors& inputs,
                                  const RunOptions& options = {}, const Progress& progress = {});

}  // namespace kerf
