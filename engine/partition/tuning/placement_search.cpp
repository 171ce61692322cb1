#include "engine/partition/tuning/placement_search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "engine/partition/tuning/min_cut.h"

namespace kerf {
namespace {

class Search {
public:
    Search(const Placer& placer, std::span<const int> devices, std::span<const DeviceCosts> costs,
           const Progress& progress)
        : m_placer(placer), m_net(placer.net()), m_devices(devices), m_costs(costs), m_progress(progress) {
        for (int op = 0; op < m_net.opCount(); ++op) {
            const auto takes = [&](int device) { return placer.takes(device, op); };
            if (!placer.isFixed(op) && !placer.followsReader(op) && std::ranges::count_if(devices, takes) > 1)
                m_free.push_back(op);
        }
        // Each evaluation is a pass over the net, so large nets get fewer.
        constexpr int64_t visits = 30'000'000;
        constexpr int64_t evaluationsForEachOp = 1000;
        const int64_t size = m_net.opCount() + m_net.graph().values.size() + 1;
        m_budget = std::min<int64_t>(std::max<int64_t>(visits / size, 100), evaluationsForEachOp * m_free.size());
    }

    DeviceChoice run() {
        for (const int device : m_devices) evaluate(preferring(m_placer, m_devices, device));
        if (m_free.empty()) return m_best.choice;
        // A group has two ends, each of one tensor or more, so its launch is tried at several prices for a tensor.
        for (const double launchShare : {0.0, 0.125, 0.25, 0.5, 1.0}) {
            m_progress.report("Searching for a placement");
            DeviceChoice choice = m_best.choice;
            for (size_t a = 0; a < m_devices.size(); ++a) {
                for (size_t b = a + 1; b < m_devices.size(); ++b)
                    divide(choice, {m_devices[a], m_devices[b]}, launchShare);
            }
            moveGroups(evaluate(std::move(choice)), m_budget / 10);
        }
        anneal(m_budget / 2);
        return m_best.choice;
    }

private:
    struct State {
        DeviceChoice choice{};
        Grouping grouping{};
        double seconds = std::numeric_limits<double>::infinity();
    };

    State evaluate(DeviceChoice choice) {
        m_progress.checkCancelled();
        Grouping grouping = m_placer.group(choice);
        const std::vector<double> seconds = groupSeconds(m_net, grouping, m_costs);
        State state{std::move(choice), std::move(grouping), std::accumulate(seconds.begin(), seconds.end(), 0.0)};
        if (state.seconds < m_best.seconds * (1 - 1e-9)) m_best = state;
        return state;
    }

    /// Shares out the ops that are on either device of the pair.
    void divide(DeviceChoice& choice, std::array<int, 2> pair, double launchShare) const {
        using Side = TwoWayChoice::Side;
        std::vector<int> itemOf(m_net.opCount(), -1);
        std::vector<int> ops;
        for (const int op : m_free) {
            if (std::ranges::count(pair, choice[op]) == 0 || !m_placer.takes(pair[0], op) ||
                !m_placer.takes(pair[1], op))
                continue;
            itemOf[op] = int(ops.size());
            ops.push_back(op);
        }
        TwoWayChoice problem(int(ops.size()));
        for (const int op : ops) {
            for (const Side side : {Side::First, Side::Second})
                problem.addCost({&itemOf[op], 1}, side, m_costs[pair[side]].ops[op]);
        }

        std::vector<int> items;
        for (int index = 0; index < m_net.graph().values.size(); ++index) {
            const auto value = ValueId(index);
            if (m_net.isConstant(value)) continue;
            const NodeId producer = m_net.graph().values[value].producer;
            bool reachesHost = producer == noNode || m_net.readers().isOutput(value);
            std::array<bool, 2> isHeldOn{};
            items.clear();
            const auto touch = [&](NodeId op) {
                if (itemOf[op] >= 0) return items.push_back(itemOf[op]);
                if (m_placer.followsReader(op)) return;
                (choice[op] == pair[0] ? isHeldOn[0] : choice[op] == pair[1] ? isHeldOn[1] : reachesHost) = true;
            };
            if (producer != noNode) touch(producer);
            for (const NodeId reader : m_net.readers().of(value)) touch(reader);

            // A tensor that passes the host anyway costs each side that touches it one copy. Any other costs both
            // copies if both sides touch it. One side always does, so charging each for both only adds a constant.
            const auto copyOn = [&](int side) {
                return m_costs[pair[side]].copies[value] + launchShare * m_costs[pair[side]].launch;
            };
            for (const Side side : {Side::First, Side::Second}) {
                if (!isHeldOn[side]) problem.addCost(items, side, reachesHost ? copyOn(side) : copyOn(0) + copyOn(1));
            }
        }
        m_progress.checkCancelled();
        const std::vector<Side> sides = problem.solve();
        for (const int op : ops) choice[op] = pair[sides[itemOf[op]]];
    }

    DeviceChoice withGroupOn(const State& state, int group, int device) const {
        DeviceChoice choice = state.choice;
        for (const int op : m_free) {
            if (state.grouping.groupOf[op] == group && m_placer.takes(device, op)) choice[op] = device;
        }
        return choice;
    }

    /// Moves whole groups to another device wherever that saves time.
    void moveGroups(State state, int64_t evaluations) {
        for (int group = int(state.grouping.deviceOf.size()) - 1; group >= 0 && evaluations > 0; --group) {
            for (const int device : m_devices) {
                DeviceChoice choice = withGroupOn(state, group, device);
                --evaluations;
                if (choice == state.choice) continue;
                State next = evaluate(std::move(choice));
                if (next.seconds < state.seconds) state = std::move(next);
            }
        }
    }

    /// Tries random moves of one op, a run of ops or a group, and at first accepts some that cost time.
    void anneal(int64_t evaluations) {
        // Not the standard distributions, whose results differ between libraries.
        std::mt19937 random(1);
        const auto below = [&](size_t count) { return random() % count; };
        const double hottest = 2 * m_best.seconds / double(m_free.size());
        State state = m_best;
        for (int64_t step = 0; step < evaluations; ++step) {
            const int device = m_devices[below(m_devices.size())];
            const size_t first = below(m_free.size());
            const size_t kind = below(4);
            DeviceChoice choice =
                kind == 0 ? withGroupOn(state, state.grouping.groupOf[m_free[first]], device) : state.choice;
            const size_t length = kind == 1 ? 1 + below(m_free.size() - first) : 1;
            for (const int op : std::span(m_free).subspan(first, length)) {
                if (m_placer.takes(device, op)) choice[op] = device;
            }
            if (choice == state.choice) continue;
            State next = evaluate(std::move(choice));
            const double temperature = hottest * std::pow(1e-2, double(step) / double(evaluations));
            const double chance = (double(random()) + 1) / (double(std::mt19937::max()) + 1);
            if (next.seconds <= state.seconds - temperature * std::log(chance)) state = std::move(next);
        }
    }

    const Placer& m_placer;
    const NetFacts& m_net;
    std::span<const int> m_devices;
    std::span<const DeviceCosts> m_costs;
    const Progress& m_progress;
    std::vector<int> m_free;  ///< The ops that more than one device can take.
    int64_t m_budget = 0;
    State m_best;
};

}  // namespace

DeviceChoice preferring(const Placer& placer, std::span<const int> devices, int device) {
    DeviceChoice choice = placer.wanted();
    for (int op = 0; op < choice.size(); ++op) {
        if (placer.isFixed(op) || placer.followsReader(op)) continue;
        const auto other = std::ranges::find_if(devices, [&](int candidate) { return placer.takes(candidate, op); });
        choice[op] = placer.takes(device, op) ? device : other == devices.end() ? Placer::cpu : *other;
    }
    return choice;
}

DeviceChoice searchPlacement(const Placer& placer, std::span<const int> devices, std::span<const DeviceCosts> costs,
                             const Progress& progress) {
    return Search(placer, devices, costs, progress).run();
}

}  // namespace kerf
