#pragma once

#include "engine/partition/placement/costs.h"

namespace kerf {

/// Each op that is neither pinned nor blocked on `device` if that takes it, or else on the first of `devices` that
/// does, or else on the CPU.
DeviceChoice preferring(const Placer& placer, std::span<const int> devices, int device);

/// The choice among `devices` with the least time that it can find. `costs` has an entry for each of Placer::devices().
/// Minimum cuts weigh ops against copies exactly. A seeded local search then adds what they cannot see: the launch of
/// each group, memory limits and min ops.
DeviceChoice searchPlacement(const Placer& placer, std::span<const int> devices, std::span<const DeviceCosts> costs,
                             const Progress& progress);

}  // namespace kerf
