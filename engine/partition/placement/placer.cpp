#include "engine/partition/placement/placer.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "engine/base/running_job.h"
#include "engine/base/text.h"
#include "engine/partition/plan/blocked_types.h"

namespace kerf {
namespace {

using Cause = Fallback::Cause;

/// By index into NetFacts::types().
std::vector<bool> typesAmong(const NetFacts& net, const TypeSet& types) {
    std::vector<bool> among;
    for (const std::string& type : net.types()) among.push_back(types.contains(type));
    return among;
}

}  // namespace

Placer::Placer(const NetFacts& net, const Plan& plan, std::span<const Target> more)
    : m_net(net),
      m_plan(plan),
      m_allowedTypes(typesAmong(net, TypeSet(plan.allowedTypes))),
      m_roles(net.opCount(), Role::Free),
      m_fallbacks(net.opCount()) {
    collectDevices(more);
    for (const std::string& name : plan.cutEdges) {
        m_isCut.resize(net.graph().values.size());
        if (const ValueId value = net.findValue(name); value != noValue) m_isCut[value] = true;
    }

    // From the weakest claim to the strongest.
    m_wanted.assign(net.opCount(), m_target);
    for (int op = 0; op < net.opCount(); ++op) {
        if (!takes(m_target, op)) place(op, m_target, Cause::Unsupported, "");
    }
    for (const auto& [ref, device] : plan.tuned) {
        if (const NodeId op = net.find(ref); op != noNode) place(op, indexOf(device), Cause::Tuned, "tuning put it on");
    }
    const TypeSet blocked = blockedTypesOf(plan.config);
    const std::vector<bool> blockedTypes = typesAmong(net, blocked);
    for (int op = 0; op < net.opCount(); ++op) {
        const Node& node = net.graph().nodes[op];
        if (blockedTypes[net.typeOf(op)]) {
            block(op, {Cause::BlockedType, node.type + " is a blocked type"});
        } else if (const Node* inner = blocked.nestedIn(node)) {
            block(op, {Cause::BlockedType, inner->type + ", which a nested net holds, is a blocked type"});
        }
    }
    for (const int op : plan.blockedPositions) {
        if (op < net.opCount()) block(op, {Cause::BlockedPosition, fmt::format("position {} is blocked", op)});
    }
    for (const auto& [ref, device] : plan.pins) {
        const NodeId op = net.find(ref);
        if (op == noNode) continue;
        place(op, indexOf(device), Cause::Pinned, "it is pinned to");
        m_roles[op] = Role::Pinned;
    }
    findFloatingOps(blockedTypes);
}

void Placer::collectDevices(std::span<const Target> more) {
    std::map<std::string, Target> others;
    for (const Target& device : more) others.emplace(device.name, device);
    for (const Placement* placement : {&m_plan.pins, &m_plan.tuned}) {
        for (const auto& [ref, name] : *placement) {
            if (!others.contains(name)) others.emplace(name, m_plan.targetNamed(name));
        }
    }
    m_devices.push_back(m_plan.targetNamed(hostDevice));
    if (!m_plan.target.isHost()) m_devices.push_back(m_plan.target);
    m_target = int(m_devices.size()) - 1;
    for (auto& [name, device] : others) {
        if (name != hostDevice && name != m_plan.target.name) m_devices.push_back(std::move(device));
    }
    for (const Target& device : m_devices) m_support.push_back(m_net.supportOf(device));
}

int Placer::indexOf(const std::string& device) const {
    const auto found = std::ranges::find(m_devices, device, &Target::name);
    require(found != m_devices.end(), "the plan has no device \"{}\"", device);
    return int(found - m_devices.begin());
}

std::optional<Fallback> Placer::refusal(int device, int op) const {
    return m_support[device]->refusal(op, isAllowed(device, op));
}

void Placer::place(int op, int device, Cause cause, std::string_view verb) {
    m_fallbacks[op] = refusal(device, op);
    m_wanted[op] = m_fallbacks[op] ? cpu : device;
    if (!m_fallbacks[op] && device != m_target)
        m_fallbacks[op] = {cause, fmt::format("{} {}", verb, m_devices[device].name)};
}

void Placer::block(int op, Fallback why) {
    m_wanted[op] = cpu;
    m_roles[op] = Role::Blocked;
    if (m_target != cpu) m_fallbacks[op] = std::move(why);
}

void Placer::findFloatingOps(const std::vector<bool>& blockedTypes) {
    // A target that knows no shapes folds no constants, so there the cut is exactly Caffe2's.
    const bool foldsConstants = m_plan.target.shapes != Target::ShapeNeed::None;
    const auto isCut = [&](ValueId value) { return !m_isCut.empty() && m_isCut[value]; };
    for (int op = 0; op < m_net.opCount(); ++op) {
        const bool onlyTypeBlocked =
            m_roles[op] == Role::Blocked && blockedTypes[m_net.typeOf(op)] && !m_plan.blockedPositions.contains(op);
        const bool isFree = m_roles[op] == Role::Free;
        const bool widens = m_plan.config.inBatchBroadcast && (isFree || onlyTypeBlocked) && m_net.widensOneRow(op);
        if (!widens && !(foldsConstants && isFree && m_net.isConstantOp(op))) continue;

        bool isRead = false;
        bool canMove = std::ranges::none_of(m_net.reads(op), isCut);
        for (const ValueId output : m_net.graph().nodes[op].outputs) {
            if (output == noValue) continue;
            isRead = isRead || !m_net.readers().of(output).empty();
            canMove = canMove && !isCut(output);
        }
        for (int device = 0; device < m_devices.size(); ++device) canMove = canMove && takes(device, op);
        if (isRead && canMove) m_roles[op] = Role::Floating;
    }
}

Grouping Placer::group(DeviceChoice choice, Fallbacks* fallbacks) const {
    for (int device = cpu + 1; device < m_devices.size(); ++device) {
        if (m_devices[device].hardware.memoryBytes > 0) fitMemory(device, choice, fallbacks);
    }
    Grouping grouping = groupByPhase(choice);
    while (dropSmallGroups(grouping, choice, fallbacks)) grouping = groupByPhase(choice);

    for (int op = 0; fallbacks && op < m_net.opCount(); ++op) {
        if (!followsReader(op)) continue;
        const int device = grouping.deviceOf[grouping.groupOf[op]];
        (*fallbacks)[op].reset();
        if (device == m_target) continue;
        (*fallbacks)[op] = {Cause::WithReader, "it goes with its first reader, which is on " + m_devices[device].name};
    }
    return grouping;
}

/// The weights of all of a device's groups stay on it together. Pinned ops come first, and the others in order.
void Placer::fitMemory(int device, DeviceChoice& choice, Fallbacks* fallbacks) const {
    const double limit = m_devices[device].hardware.memoryBytes;
    std::vector<bool> held(m_net.graph().values.size());
    double weights = 0;
    double peak = 0;
    for (const Role role : {Role::Pinned, Role::Free}) {
        for (int op = 0; op < m_net.opCount(); ++op) {
            if (choice[op] != device || m_roles[op] != role || m_net.isConstantOp(op)) continue;
            double withOp = weights + m_net.nestedWeightBytes(op);
            for (const ValueId value : m_net.reads(op)) {
                if (m_net.isConstant(value) && !held[value]) withOp += m_net.bytes(value).value;
            }
            const double needed = withOp + std::max(peak, m_net.liveBytes(op));
            if (needed > limit && role == Role::Free) {
                choice[op] = cpu;
                if (!fallbacks) continue;
                (*fallbacks)[op] = {
                    Cause::Memory, fmt::format("with it {} would need {} of memory, and has {}", m_devices[device].name,
                                               formatBytes(needed), formatBytes(limit))};
                continue;
            }
            for (const ValueId value : m_net.reads(op)) held[value] = true;
            weights = withOp;
            peak = std::max(peak, m_net.liveBytes(op));
        }
    }
}

/// Phases take the devices in turn, the CPU first. Each op joins the earliest phase of its device that is no earlier
/// than the phases of its inputs, so no two groups can wait on each other.
Grouping Placer::groupByPhase(const DeviceChoice& choice) const {
    RunningJob::checkCancelled();
    const int devices = int(m_devices.size());
    std::vector<int> phases(m_net.opCount());
    int count = 0;
    for (int op = 0; op < m_net.opCount(); ++op) {
        int phase = 0;
        for (const NodeId before : m_net.predecessors(op)) phase = std::max(phase, phases[before]);
        for (const ValueId value : m_isCut.empty() ? std::span<const ValueId>() : m_net.reads(op)) {
            const NodeId producer = m_net.graph().values[value].producer;
            if (m_isCut[value] && producer != noNode) phase = std::max(phase, phases[producer] + 1);
        }
        if (!followsReader(op)) phase += (choice[op] - phase % devices + devices) % devices;
        phases[op] = phase;
        count = std::max(count, phase + 1);
    }
    placeFloatingOps(phases);
    if (devices > 2) joinLaterPhases(phases, count);

    std::vector<int> groupOfPhase(count, -1);
    for (const int phase : phases) groupOfPhase[phase] = 0;
    Grouping grouping{.groupOf = std::move(phases)};
    for (int phase = 0; phase < count; ++phase) {
        if (groupOfPhase[phase] < 0) continue;
        groupOfPhase[phase] = int(grouping.deviceOf.size());
        grouping.deviceOf.push_back(phase % devices);
    }
    for (int& group : grouping.groupOf) group = groupOfPhase[group];
    return grouping;
}

void Placer::placeFloatingOps(std::vector<int>& groupOf) const {
    for (int op = 0; op < m_net.opCount(); ++op) {
        if (followsReader(op)) groupOf[op] = INT_MAX;
    }
    for (int op = m_net.opCount() - 1; op >= 0; --op) {
        for (const NodeId before : m_net.predecessors(op)) {
            if (followsReader(before)) groupOf[before] = std::min(groupOf[before], groupOf[op]);
        }
    }
}

/// With three devices or more, the order of the turns can part two phases of one device though nothing between them
/// needs the first. That one then waits for the second.
void Placer::joinLaterPhases(std::vector<int>& phases, int count) const {
    constexpr int unused = -1;
    std::vector<int> latest(count, unused);
    for (const int phase : phases) latest[phase] = count;
    for (int op = 0; op < m_net.opCount(); ++op) {
        for (const NodeId before : m_net.predecessors(op)) {
            if (phases[before] != phases[op]) latest[phases[before]] = std::min(latest[phases[before]], phases[op]);
        }
        for (const ValueId value : m_isCut.empty() ? std::span<const ValueId>() : m_net.reads(op)) {
            const NodeId producer = m_net.graph().values[value].producer;
            if (m_isCut[value] && producer != noNode)
                latest[phases[producer]] = std::min(latest[phases[producer]], phases[op] - 1);
        }
    }
    const int devices = int(m_devices.size());
    std::vector<int> joined(count);
    std::vector<int> previous(devices, unused);
    for (int phase = 0; phase < count; ++phase) {
        joined[phase] = phase;
        if (latest[phase] == unused) continue;
        const int earlier = std::exchange(previous[phase % devices], phase);
        if (earlier == unused || latest[earlier] < phase) continue;
        joined[earlier] = phase;
        latest[phase] = std::min(latest[phase], latest[earlier]);
    }
    for (int phase = count - 1; phase >= 0; --phase) joined[phase] = joined[joined[phase]];
    for (int& phase : phases) phase = joined[phase];
}

bool Placer::dropSmallGroups(const Grouping& grouping, DeviceChoice& choice, Fallbacks* fallbacks) const {
    const int minOps = m_plan.config.minOps;
    if (minOps <= 1) return false;
    std::vector<int> sizes(grouping.deviceOf.size());
    std::vector<bool> hasPin(sizes.size());
    for (int op = 0; op < m_net.opCount(); ++op) {
        ++sizes[grouping.groupOf[op]];
        if (m_roles[op] == Role::Pinned) hasPin[grouping.groupOf[op]] = true;
    }
    bool dropped = false;
    for (int op = 0; op < m_net.opCount(); ++op) {
        const int group = grouping.groupOf[op];
        if (grouping.deviceOf[group] == cpu || hasPin[group] || sizes[group] >= minOps) continue;
        choice[op] = cpu;
        dropped = true;
        if (!fallbacks) continue;
        (*fallbacks)[op] = {Cause::SmallGroup, fmt::format("its group would have {}, and min ops is {}",
                                                           counted(sizes[group], "op"), minOps)};
    }
    return dropped;
}

}  // namespace kerf
