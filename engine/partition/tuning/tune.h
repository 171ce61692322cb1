#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/partition/placement/partitioner.h"
#include "engine/runtime/profile.h"

namespace kerf {

struct TuneOptions {
    /// Two or more. `cpu` also takes whatever they all refuse.
    std::vector<Target> devices;
    RunOptions run{};
    NamedTensors inputs{};  ///< Those that are left out are drawn.
    bool measure = true;    ///< False runs nothing, and uses roofline estimates for every device.
    /// By device name: profiles of this net, perhaps from another machine, in place of measuring or estimating.
    std::map<std::string, Profile> profiles{};
};

struct TuneTrial {
    std::string name;  ///< "tuned", "greedy cut", "all on cpu"
    int groups = 0;
    Milliseconds predicted{};
    std::optional<Milliseconds> measured{};  ///< Only where every device was measured on this machine.
};

struct TuneResult {
    Plan plan;                      ///< With the winner in Plan::tuned.
    std::vector<TuneTrial> trials;  ///< The winner first, then what it was compared with.
    std::vector<std::string> notes;
};

/// Finds the placement with the lowest latency, copies included, that keeps to the plan's pins and blocks. Costs are
/// measured for the devices on this machine, and are roofline estimates for the others.
TuneResult tunePlacement(const Partitioner& net, const Plan& plan, const TuneOptions& options,
                         const Progress& progress = {});

}  // namespace kerf
