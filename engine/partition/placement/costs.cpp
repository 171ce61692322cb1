#include "engine/partition/placement/costs.h"

#include <algorithm>
#include <utility>

namespace kerf {
namespace {

/// The target's figures, with nominal ones in place of those that it leaves out.
Hardware hardwareOf(const Target& target) {
    const std::optional<DeviceTraits> traits = traitsOf(target.isHost() ? target.name : target.device);
    // Another target that runs on the reference kernels describes hardware that is not here.
    const Hardware nominal = (traits && traits->isReference == target.isHost() ? *traits : DeviceTraits()).hardware;
    Hardware hardware = target.hardware;
    for (const auto figure : {&Hardware::peakFlops, &Hardware::bandwidth, &Hardware::linkSpeed}) {
        if (hardware.*figure == 0) hardware.*figure = nominal.*figure;
    }
    return hardware;
}

}  // namespace

Estimate crossingBytes(const NetFacts& net, const Plan& plan, ValueId value) {
    const Estimate& bytes = net.bytes(value);
    if (!plan.config.inBatchBroadcast || plan.broadcastInputs.empty()) return bytes;
    const Value& input = net.graph().values[value];
    const TensorType* type = net.shapes()->type(value);
    if (input.producer == noNode && plan.broadcastInputs.contains(input.source) && type && type->rank() > 0) {
        return Estimator(net.shapes()->assumedSizes)
            .bytes(type->withShape({type->shape.begin() + 1, type->shape.end()}));
    }
    return bytes;
}

DeviceCosts rooflineCosts(const NetFacts& net, const Plan& plan, const Target& target) {
    const Hardware hardware = hardwareOf(target);
    DeviceCosts costs{.ops = std::vector<double>(net.opCount()),
                      .copies = std::vector<double>(net.graph().values.size())};
    for (int op = 0; op < net.opCount(); ++op) {
        const Cost& cost = net.cost(op);
        costs.ops[op] = std::max(cost.flops.value / hardware.peakFlops, cost.bytes.value / hardware.bandwidth);
    }
    if (target.isHost()) return costs;
    costs.launch = hardware.launchSeconds;
    for (int index = 0; index < costs.copies.size(); ++index) {
        const auto value = ValueId(index);
        if (!net.isConstant(value)) costs.copies[value] = crossingBytes(net, plan, value).value / hardware.linkSpeed;
    }
    return costs;
}

std::vector<double> groupSeconds(const NetFacts& net, const Grouping& grouping, std::span<const DeviceCosts> costs) {
    std::vector<double> seconds;
    for (const int device : grouping.deviceOf) seconds.push_back(costs[device].launch);
    const auto costsOf = [&](int group) -> const DeviceCosts& { return costs[grouping.deviceOf[group]]; };
    for (int op = 0; op < net.opCount(); ++op) seconds[grouping.groupOf[op]] += costsOf(grouping.groupOf[op]).ops[op];

    std::vector<int> lastBrought(seconds.size(), -1);
    for (int index = 0; index < net.graph().values.size(); ++index) {
        const auto value = ValueId(index);
        if (net.isConstant(value)) continue;
        const NodeId producer = net.graph().values[value].producer;
        const int home = producer == noNode ? -1 : grouping.groupOf[producer];
        bool leaves = net.readers().isOutput(value);
        for (const NodeId reader : net.readers().of(value)) {
            const int group = grouping.groupOf[reader];
            if (group == home || std::exchange(lastBrought[group], index) == index) continue;
            seconds[group] += costsOf(group).copies[value];
            leaves = true;
        }
        if (leaves && home >= 0) seconds[home] += costsOf(home).copies[value];
    }
    return seconds;
}

}  // namespace kerf
