#pragma once

#include <vector>

#include "engine/partition/placement/placer.h"

namespace kerf {

/// What one device takes for one net, in seconds.
struct DeviceCosts {
    std::vector<double> ops;
    /// By value: to bring it into a group on the device, or to take it out. Groups exchange tensors through the host.
    std::vector<double> copies;
    double launch = 0;  ///< For each group.
};

/// The bytes that pass when a group reads `value`: one row of an input that the plan broadcasts, or else all.
Estimate crossingBytes(const NetFacts& net, const Plan& plan, ValueId value);

/// An op takes the longer of its arithmetic at peak FLOPs and its memory traffic at full bandwidth.
DeviceCosts rooflineCosts(const NetFacts& net, const Plan& plan, const Target& target);

/// By group: its launch, its ops, and the copies of its inputs and outputs. `costs` is by device.
std::vector<double> groupSeconds(const NetFacts& net, const Grouping& grouping, std::span<const DeviceCosts> costs);

}  // namespace kerf
