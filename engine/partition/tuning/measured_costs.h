#pragma once

#include "engine/partition/placement/costs.h"
#include "engine/partition/placement/partitioner.h"
#include "engine/runtime/profile.h"

namespace kerf {

/// What it takes to run a net.
struct Bench {
    const Partitioner& net;
    NamedTensors inputs;
    RunOptions run;
    const Progress& progress;
};

struct MeasuredCosts {
    DeviceCosts costs;
    /// By value: for one inside a fused step, the time of that step. The shares that its ops are given hold only
    /// while it stays whole.
    std::vector<double> fusedSeconds;
};

/// With all that `device` takes on it. Ops that Kerf does not know stay where `base` pins them.
Profile profileOn(const Bench& bench, const Plan& base, const Target& device);
/// From such a profile. Ops are scaled so that the costs add up to the whole run.
MeasuredCosts costsFrom(const NetFacts& net, const Target& device, const Profile& profile);

/// The median time of each plan. They take turns, so that a change in the machine's load reaches all alike.
std::vector<Milliseconds> measurePlans(const Bench& bench, std::span<const Plan> plans);

}  // namespace kerf
