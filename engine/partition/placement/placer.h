#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/partition/placement/net_facts.h"

namespace kerf {

using Fallbacks = std::vector<std::optional<Fallback>>;
/// By op: an index into Placer::devices().
using DeviceChoice = std::vector<int>;

/// Groups in run order.
struct Grouping {
    std::vector<int> groupOf;   ///< By op.
    std::vector<int> deviceOf;  ///< By group.
};

/// A plan applied to a net: where each op asks to be, and the groups that follow from any such choice.
class Placer {
public:
    static constexpr int cpu = 0;

    /// The net and the plan must outlive it. `more` adds devices that the plan does not name.
    Placer(const NetFacts& net, const Plan& plan, std::span<const Target> more = {});

    const NetFacts& net() const { return m_net; }
    /// The CPU, the plan's target, and then the others by name.
    const std::vector<Target>& devices() const { return m_devices; }
    int indexOf(const std::string& device) const;
    int target() const { return m_target; }
    bool takes(int device, int op) const { return m_support[device]->takes(op, isAllowed(device, op)); }
    std::optional<Fallback> refusal(int device, int op) const;

    /// From the pins, the blocks, Plan::tuned and what the target supports.
    const DeviceChoice& wanted() const { return m_wanted; }
    const Fallbacks& fallbacks() const { return m_fallbacks; }
    /// Pinned or blocked.
    bool isFixed(int op) const { return m_roles[op] == Role::Pinned || m_roles[op] == Role::Blocked; }
    /// A floating op, such as a constant, has no device of its own, and goes into the group of its first reader.
    bool followsReader(int op) const { return m_roles[op] == Role::Floating; }

    /// Ops that do not fit a device's memory, and groups under min ops, go to the CPU. `fallbacks` is told why.
    Grouping group(DeviceChoice choice, Fallbacks* fallbacks = nullptr) const;
    /// Moves each op that follows its reader into the earliest group that needs it.
    void placeFloatingOps(std::vector<int>& groupOf) const;

private:
    enum class Role : uint8_t { Free, Pinned, Blocked, Floating };

    void collectDevices(std::span<const Target> more);
    void place(int op, int device, Fallback::Cause cause, std::string_view verb);
    void block(int op, Fallback why);
    void findFloatingOps(const std::vector<bool>& blockedTypes);
    bool isAllowed(int device, int op) const { return device == m_target && m_allowedTypes[m_net.typeOf(op)]; }

    void fitMemory(int device, DeviceChoice& choice, Fallbacks* fallbacks) const;
    Grouping groupByPhase(const DeviceChoice& choice) const;
    void joinLaterPhases(std::vector<int>& phases, int count) const;
    bool dropSmallGroups(const Grouping& grouping, DeviceChoice& choice, Fallbacks* fallbacks) const;

    const NetFacts& m_net;
    const Plan& m_plan;
    std::vector<Target> m_devices;
    int m_target = cpu;
    std::vector<std::shared_ptr<const Support>> m_support;
    std::vector<bool> m_allowedTypes;
    std::vector<bool> m_isCut;  ///< By value; empty where the plan cuts no edge.
    std::vector<Role> m_roles;
    DeviceChoice m_wanted;
    Fallbacks m_fallbacks;
};

}  // namespace kerf
