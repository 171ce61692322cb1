#include <deque>

#include "engine/base/text.h"
#include "engine/dialects/onnx/dialect.h"
#include "engine/dialects/onnx/runtime_profile/input_shapes.h"
#include "engine/runtime/profile_importer.h"

namespace kerf {
namespace ort {
namespace {

/// Of a kernel that stands for no op. The runtime adds copies, and changes of layout, of its own.
Step::Kind kindOf(const Kernel& kernel) {
    if (kernel.type.starts_with("Memcpy")) return Step::Kind::Copy;
    return kernel.type.starts_with("Reorder") || kernel.type == "Transpose" ? Step::Kind::Layout : Step::Kind::Compute;
}

class Importer {
public:
    Importer(const Trace& trace, const Shapes& shapes, std::vector<size_t> runs)
        : m_trace(trace), m_shapes(shapes), m_runs(std::move(runs)) {
        // The first run also allocates and warms up.
        if (m_runs.size() > 1) m_runs.erase(m_runs.begin());
    }

    Profile read(Matching& matching) {
        matchByElimination(matching, m_shapes, m_runs.back());
        Profile profile{.setup = m_trace.setup, .ops = untimedOps(m_shapes)};
        for (int position = 0; position < matching.kernelCount(); ++position)
            profile.steps.push_back(stepOf(matching, position));
        if (m_trace.strayGpuTime.count() > 0) {
            profile.steps.push_back({.label = "GPU kernels outside any node",
                                     .device = "GPU",
                                     .time = m_trace.strayGpuTime / m_trace.runCount});
        }
        const std::vector<Cost> costs = costsOf(matching, 1);
        std::vector<Cost> costOfNode(profile.ops.size());
        for (size_t op = 0; op < costs.size(); ++op) costOfNode[matching.net().ops[op].top] += costs[op];
        for (OpTime& op : profile.ops) {
            if (!op.flops || !op.bytes) op.setCost(costOfNode[op.node]);
        }
        profile.nested = nestedOps(matching);
        profile.total = totalOf(profile.steps);
        return profile;
    }

private:
    /// The medians over the runs.
    Kernel::Run typical(const Kernel& kernel) const {
        std::vector<Milliseconds> times;
        std::vector<int64_t> calls;
        for (const size_t run : m_runs) {
            const Kernel::Run own = run < kernel.runs.size() ? kernel.runs[run] : Kernel::Run();
            times.push_back(own.time);
            calls.push_back(own.calls);
        }
        std::ranges::sort(calls);
        return {statsOf(std::move(times)).median, calls[calls.size() / 2]};
    }

    TimeStats totalOf(const std::vector<TimedStep>& steps) const {
        std::vector<Milliseconds> times;
        for (const size_t run : m_runs) {
            if (run < m_trace.runTimes.size()) times.push_back(m_trace.runTimes[run]);
        }
        if (!times.empty()) return statsOf(std::move(times));
        TimeStats sum;
        for (const TimedStep& step : steps) sum.median += step.time;
        return sum;
    }

    Cost costOf(const InlinedNet::Op& op) const { return m_shapes.cost(*op.graph, op.id); }

    /// Each of the kernel's ops has a share by its FLOPs, as in Kerf's own fused kernels.
    std::vector<double> sharesOf(const Matching& matching, int position) const {
        std::vector<double> shares;
        double total = 0;
        for (const OpId op : matching.opsOf(position))
            total += shares.emplace_back(costOf(matching.net().ops[op]).flops.value + 1);
        for (double& share : shares) share /= total;
        return shares;
    }

    TimedStep stepOf(const Matching& matching, int position) const {
        const Kernel& kernel = matching.kernel(position);
        TimedStep step{.kind = matching.isPlaced(position) ? Step::Kind::Compute : kindOf(kernel),
                       .label = fmt::format("{} {}", kernel.type, kernel.name),
                       .device = kernel.provider,
                       .time = typical(kernel).time};
        const std::vector<double> shares = sharesOf(matching, position);
        std::map<NodeId, double> byNode;
        for (size_t i = 0; i < shares.size(); ++i)
            byNode[matching.net().ops[matching.opsOf(position)[i]].top] += shares[i];
        step.nodes.assign(byNode.begin(), byNode.end());
        if (step.kind == Step::Kind::Compute) return step;
        for (const TensorType& output : kernel.tensors("output_type_shape", m_runs.back()))
            step.bytes = std::max(step.bytes, output.bytes().value());
        return step;
    }

    /// By op: its cost in a run in which its graph runs so many times. Loops and branches count as they ran.
    std::vector<Cost> costsOf(const Matching& matching, double times) {
        std::vector<Cost> costs;
        for (const InlinedNet::Op& op : matching.net().ops) {
            const int position = matching.kernelOf(OpId(costs.size()));
            const bool hasBodies = position != Matching::noKernel && !matching.kernel(position).bodies.empty();
            Cost& cost = costs.emplace_back(hasBodies ? Cost() : costOf(op) * Estimate{times});
            if (!hasBodies) continue;
            for (const KernelList& body : matching.kernel(position).bodies) cost += readBody(op.node(), body);
        }
        return costs;
    }

    /// Finds the nested net of `owner` in which the kernels ran, and their ops in it. Gives what it costs in a run.
    Cost readBody(const Node& owner, const KernelList& body) {
        std::deque<InlinedNet> nets;
        std::deque<Matching> matchings;
        std::multimap<int, const Matching*, std::greater<>> byPlacedKernels;
        for (const Attribute& attribute : owner.attributes) {
            if (!attribute.as<GraphPtr>()) continue;
            Matching& matching =
                matchings.emplace_back(matchByName(m_trace, nets.emplace_back(**attribute.as<GraphPtr>()), body));
            matchByElimination(matching, m_shapes, m_runs.back());
            byPlacedKernels.emplace(fitOf(matching), &matching);
        }
        int64_t calls = 0;
        for (const size_t kernel : body) calls = std::max(calls, typical(m_trace.kernels[kernel]).calls);
        if (calls == 0) return {};
        if (byPlacedKernels.empty() || byPlacedKernels.count(byPlacedKernels.begin()->first) > 1)
            return Cost::unknown();

        const Matching& best = *byPlacedKernels.begin()->second;
        for (int position = 0; position < best.kernelCount(); ++position) {
            if (best.opsOf(position).size() == 1)
                m_opOf[&best.kernel(position)] = entryFor(best.net().ops[best.opsOf(position)[0]]);
        }
        Cost total;
        for (const Cost& cost : costsOf(best, double(calls))) total += cost;
        return total;
    }

    /// How many kernels have an op, and how many of those also its shape. Branches often differ in nothing else.
    int fitOf(const Matching& matching) const {
        int fit = 0;
        for (int position = 0; position < matching.kernelCount(); ++position) {
            if (!matching.isPlaced(position)) continue;
            const InlinedNet::Op& op = matching.net().ops[matching.opsOf(position)[0]];
            const std::vector<ValueId>& outputs = op.node().outputs;
            const TensorType* type =
                outputs.empty() || outputs[0] == noValue ? nullptr : m_shapes.type(*op.graph, outputs[0]);
            const std::vector<TensorType> seen = matching.kernel(position).tensors("output_type_shape", m_runs.back());
            fit += type && !seen.empty() && type->shape == seen[0].shape ? 2 : 1;
        }
        return fit;
    }

    static NestedOpTime entryFor(const InlinedNet::Op& op) { return {op.graph->label(op.id), op.node().type}; }

    /// The ops in functions, and the kernels in loops and branches. One that has no op keeps the runtime's name.
    std::vector<NestedOpTime> nestedOps(const Matching& matching) const {
        std::map<OpId, NestedOpTime> inFunctions;
        for (int position = 0; position < matching.kernelCount(); ++position) {
            const std::vector<double> shares = sharesOf(matching, position);
            const Milliseconds time = typical(matching.kernel(position)).time;
            for (size_t i = 0; i < shares.size(); ++i) {
                const OpId op = matching.opsOf(position)[i];
                if (matching.net().ops[op].graph == &matching.net().graph) continue;
                NestedOpTime& entry = inFunctions.try_emplace(op, entryFor(matching.net().ops[op])).first->second;
                entry.calls = 1;
                entry.time += time * shares[i];
            }
        }
        std::vector<NestedOpTime> nested;
        for (const auto& [op, entry] : inFunctions) nested.push_back(entry);
        for (const Kernel& kernel : m_trace.kernels) {
            const Kernel::Run run = kernel.isNested ? typical(kernel) : Kernel::Run();
            if (run.calls == 0) continue;
            const NestedOpTime op =
                m_opOf.contains(&kernel) ? m_opOf.at(&kernel) : NestedOpTime{kernel.name, kernel.type};
            nested.push_back({op.name, op.type, run.calls, run.time});
        }
        return nested;
    }

    const Trace& m_trace;
    const Shapes& m_shapes;
    std::vector<size_t> m_runs;
    std::unordered_map<const Kernel*, NestedOpTime> m_opOf;
};

Profile importEvents(const Json& events, const GraphPtr& graph, const ShapeHints& givenShapes) {
    const Trace trace = readTrace(events);
    const InlinedNet net(*graph);
    Matching matching = matchByName(trace, net, trace.topLevel);
    auto [inputShapes, runs] = commonestRuns(trace, matching);
    inputShapes.insert(givenShapes.begin(), givenShapes.end());

    Profile profile = Importer(trace, *inferShapes(graph, inputShapes), runs).read(matching);
    profile.inputShapes = inputShapes;
    profile.conditions = {{"runtime", "ONNX Runtime"}};
    if (!inputShapes.empty()) profile.conditions.emplace_back("shapes", toString(inputShapes));
    if (runs.size() < trace.runCount)
        profile.conditions.emplace_back("left out",
                                        counted(trace.runCount - runs.size(), "run") + " with other input shapes");
    if (trace.hasGpuTimes) profile.conditions.emplace_back("GPU ops", "the time of their kernels, without the launch");
    return profile;
}

class EventImporter final : public ProfileImporter {
public:
    std::string_view runtime() const override { return "ONNX Runtime"; }
    std::optional<Profile> read(const File& file, const GraphPtr& graph, const ShapeHints& givenShapes) const override {
        if (!file.json || !file.json->is_array()) return std::nullopt;
        return importEvents(*file.json, graph, givenShapes);
    }
};

}  // namespace
}  // namespace ort

const ProfileImporter& onnx::profileImporter() {
    static const ort::EventImporter importer;
    return importer;
}

}  // namespace kerf
