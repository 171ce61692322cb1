#include "engine/api/model_io.h"
#include "engine/partition/placement/edits.h"
#include "engine/partition/tuning/tune.h"
#include "engine/runtime/sample_inputs.h"
#include "tests/support/cuts.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

Plan randomPlan(std::mt19937& random, const Graph& graph) {
    Plan plan =
        planFor(random() % 2 ? "any" : "generic", std::array{"", "Erf", "If,Tanh", "MatMul,Transpose"}[random() % 4]);
    plan.config.minOps = int(random() % 4);
    const auto anyOp = [&] { return NodeId(random() % graph.nodes.size()); };
    for (size_t pins = random() % 6; pins > 0; --pins) {
        const NodeId op = anyOp();
        plan.pins[refTo(graph, op)] = std::array<std::string, 4>{"cpu", plan.target.name, "fpga", "xla"}[random() % 4];
    }
    if (random() % 3 == 0) plan.cutEdges.insert(graph.label(anyOp()));
    if (random() % 3 == 0) plan.blockedPositions.insert(anyOp());
    return plan;
}

/// Empty if the cut is sound and keeps to the plan.
std::string faultOf(const Partition& partition) {
    const auto& [model, shapes, plan, cut] = partition;
    const Graph& graph = *model.graph;
    std::vector<bool> hasRun(graph.nodes.size());
    for (const TransformSubgraph& group : cut.groups) {
        bool hasPin = false;
        for (const NodeId op : group.nodes) {
            if (hasRun[op] || cut.groupOf[op] != group.group_id) return graph.describe(op) + " is in two groups";
            for (const ValueId value : graph.nodes[op].reads()) {
                const NodeId producer = graph.values[value].producer;
                if (producer == noNode) continue;
                if (!hasRun[producer]) return graph.describe(op) + " runs before its input is made";
                if (plan.cutEdges.contains(graph.values[value].name) && cut.groupOf[producer] == group.group_id)
                    return "an edge is not cut";
            }
            hasRun[op] = true;
            const auto pin = plan.pins.find(refTo(graph, op));
            hasPin = hasPin || pin != plan.pins.end();
            if (pin != plan.pins.end() && pin->second != group.device)
                return graph.describe(op) + " is not where it is pinned";
            if (cut.fallbacks[op].has_value() == (group.device == plan.target.name))
                return graph.describe(op) + " has the wrong reason";
        }
        if (group.nodes.empty() || (group.needed && !hasPin && group.nodes.size() < plan.config.minOps))
            return "a group is too small";
    }
    return std::ranges::count(hasRun, false) == 0 ? "" : "an op is in no group";
}

Target randomTarget(std::mt19937& random, const std::string& name) {
    const auto between = [&](double low, double high) {
        return low * std::pow(high / low, double(random() % 1000) / 1000);
    };
    Target target = parseTarget(fmt::format(
        "name: '{}' {}", name, random() % 2 ? "" : "op { types: 'MatMul, Tanh, Relu, Add, Mul, Transpose' }"));
    // Faster than the host at products and slower at the rest, so that the best placement is mostly a mix.
    target.hardware = {.peakFlops = between(5e11, 5e12),
                       .bandwidth = between(1.5e10, 4e10),
                       .linkSpeed = between(4e10, 1e12),
                       .launchSeconds = between(5e-8, 2e-6)};
    return target;
}

/// Tries every way to pin the ops that the plan leaves free.
double bestByBruteForce(const Partitioner& net, Plan plan, const std::vector<Target>& devices) {
    std::vector<OpRef> free;
    for (int op = 0; op < net.graph().nodes.size(); ++op) {
        const OpRef ref = refTo(net.graph(), NodeId(op));
        if (!plan.pins.contains(ref) && !net.shapes()->nodes[op].constant) free.push_back(ref);
    }
    double best = std::numeric_limits<double>::infinity();
    for (int code = 0; code < int(std::pow(devices.size(), free.size())); ++code) {
        for (int index = 0, rest = code; index < free.size(); ++index, rest /= int(devices.size())) {
            plan.pins[free[index]] = devices[rest % devices.size()].name;
        }
        best = std::min(best, net.summarize(plan, net.cut(plan)).time.count());
    }
    return best;
}

}  // namespace

class CutPropertyTest : public QObject {
    Q_OBJECT

    static void addSeeds(int count) {
        QTest::addColumn<int>("seed");
        for (int seed = 0; seed < count; ++seed) QTest::addRow("seed %d", seed) << seed;
    }

private Q_SLOTS:
    void cutsAreSoundAndRepeatable() {
        for (int seed = 0; seed < 500; ++seed) {
            std::mt19937 random(seed);
            const Model model = randomNet(random, 3 + seed % 30, true);
            const Partition partition = partitionOf(model, randomPlan(random, *model.graph));
            QVERIFY2(faultOf(partition).empty(), fmt::format("seed {}: {}", seed, faultOf(partition)).c_str());
            COMPARE_TEXT(groupsText(partitionOf(model, partition.plan).cut), groupsText(partition.cut));
        }
    }

    void mergesAreMadeOrRefusedWithAPath() {
        for (int seed = 0; seed < 200; ++seed) {
            std::mt19937 random(seed);
            const Model model = randomNet(random, 20, true);
            const Partition before = partitionOf(model, randomPlan(random, *model.graph));
            const int count = int(before.cut.groups.size());
            if (count < 2) continue;
            const int first = int(random() % (count - 1));
            const std::vector<int> groups = {first, first + 1 + int(random() % (count - first - 1))};
            try {
                const Partition after =
                    partitionOf(model, mergeGroups(Partitioner(before.shapes), before.plan, before.cut, groups).plan);
                COMPARE_TEXT(faultOf(after), "");
                std::set<int> merged;
                for (const int group : groups) {
                    for (const NodeId op : before.cut.groups[group].nodes) merged.insert(after.cut.groupOf[op]);
                }
                QCOMPARE(merged.size(), 1);
            } catch (const EditRefused& refusal) {
                QVERIFY2(refusal.path.size() >= 2, refusal.what());
            }
        }
    }

    void exportsGiveTheOriginalOutputs_data() { addSeeds(40); }
    void exportsGiveTheOriginalOutputs() {
        QFETCH(int, seed);
        std::mt19937 random(seed);
        const Model model = randomNet(random, 16, true);
        Plan plan = randomPlan(random, *model.graph);
        if (seed % 4 == 0) plan.pipeline.stages = 3;
        const Partition partition = partitionOf(model, plan);
        NamedTensors inputs = drawInputs(*partition.shapes, {}, {.seed = uint64_t(seed)});
        inputs["flag"] = Tensor::scalar(seed % 2, DType::Bool);
        const Tensors expected = runNet(model, inputs);

        const ScratchFolder folder;
        exportParts(partition, folder.path());
        const NamedTensors chained = runExportedParts(folder.path(), inputs);
        // This is about the order of the groups, so the kernels stay the same.
        Schedule schedule = scheduleOf(plan, partition.cut);
        for (Stage& stage : schedule) stage.device = openDevice("cpu");
        Executor executor(model.graph, {.schedule = schedule});
        const Tensors scheduled = executor.run(executor.inputsFrom(Workspace(inputs)));
        const Tensors reopened =
            plan.pipeline.stages > 0 ? expected : runNet(loadModel(folder / "cut_net.onnx"), inputs);
        for (size_t index = 0; index < expected.size(); ++index) {
            VERIFY_CLOSE(chained.at(model.graph->values[model.graph->outputs[index]].name), expected[index]);
            VERIFY_CLOSE(scheduled[index], expected[index]);
            VERIFY_CLOSE(reopened[index], expected[index]);
        }
    }

    void tuningIsNearTheBest_data() { addSeeds(qEnvironmentVariableIsSet("KERF_MANY_SEEDS") ? 400 : 24); }
    void tuningIsNearTheBest() {
        QFETCH(int, seed);
        std::mt19937 random(seed);
        std::vector<Target> devices = {findTarget("cpu"), randomTarget(random, "npu")};
        if (seed % 4 == 0) devices.push_back(randomTarget(random, "dsp"));
        const Partitioner net(inferShapes(randomNet(random, devices.size() == 2 ? 11 : 7, false).graph));
        Plan plan{.target = devices[1], .otherTargets = {devices.begin() + 2, devices.end()}};
        if (seed % 3 == 0) plan.pins[refTo(net.graph(), NodeId(3))] = "cpu";

        const TuneResult result = tunePlacement(net, plan, {.devices = devices, .measure = false});
        const Cut cut = net.cut(result.plan);
        QCOMPARE(result.trials[0].predicted.count(), net.summarize(result.plan, cut).time.count());
        QVERIFY(result.plan.pins == plan.pins && (plan.pins.empty() || !cut.groups[cut.groupOf[3]].needed));
        const double best = bestByBruteForce(net, plan, devices);
        QVERIFY2(result.trials[0].predicted.count() <= best * 1.02,
                 fmt::format("{} against {}", result.trials[0].predicted.count(), best).c_str());
    }
};

KERF_SUITE(CutPropertyTest);
#include "cut_property_test.moc"
