#include "engine/runtime/executor.h"

#include <numeric>
#include <random>
#include <thread>

#include "engine/runtime/memory_plan.h"
#include "engine/runtime/profile.h"
#include "engine/runtime/sample_inputs.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

class ExecutorTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void replansForNewShapesAndValues() {
        Executor executor(
            parseNet("input x float32[n]; input s int64[2]; r = Reshape(x, s); y = Transpose(r); output y").graph);
        const auto run = [&](const char* x, const char* s) {
            return executor.run(Tensors{parseTensor(x), parseTensor(s)})[0];
        };
        for (int round = 0; round < 3; ++round) {
            VERIFY_CLOSE(run("float32[6] 1 2 3 4 5 6", "int64[2] 2 3"), parseTensor("float32[3,2] 1 4 2 5 3 6"));
            VERIFY_CLOSE(run("float32[6] 1 2 3 4 5 6", "int64[2] 3 2"), parseTensor("float32[2,3] 1 3 5 2 4 6"));
            VERIFY_CLOSE(run("float32[2] 7 8", "int64[2] 1 2"), parseTensor("float32[2,1] 7 8"));
        }
    }

    void followsShapesThatDependOnData() {
        Executor executor(parseNet("input x float32[4]; at = NonZero(x); y = Gather(x, at); output y").graph);
        VERIFY_CLOSE(executor.run(Tensors{parseTensor("float32[4] 0 5 0 6")})[0], parseTensor("float32[1,2] 5 6"));
        VERIFY_CLOSE(executor.run(Tensors{parseTensor("float32[4] 1 0 2 0")})[0], parseTensor("float32[1,2] 1 2"));
        VERIFY_CLOSE(executor.run(Tensors{parseTensor("float32[4] 0 0 0 0")})[0], parseTensor("float32[1,0]"));
    }

    void resultsOutliveLaterRuns() {
        Executor executor(parseNet("input x float32[1]; y = Neg(x); z = Identity(y); output y, z, x").graph);
        const Tensors first = executor.run(Tensors{parseTensor("float32[1] 1")});
        executor.run(Tensors{parseTensor("float32[1] 2")});
        QCOMPARE(first[0].item(), -1);
        QCOMPARE(first[1].item(), -1);
        QCOMPARE(first[2].item(), 1);
    }

    void errorsNameTheOpOrInput() {
        const Model net = parseNet("input ids int64[2]; weight table float32[3,2]; y = Gather(table, ids); output y");
        VERIFY_ERROR(runNet(net, {{"ids", parseTensor("int64[2] 0 3")}}), "Gather \"y\": index 3 is out of range");
        VERIFY_ERROR(runNet(net, {{"ids", parseTensor("float32[2]")}}),
                     "input \"ids\" must be int64[2], but is float32[2]");
        VERIFY_ERROR(Executor(net.graph).inputsFrom(Workspace()), "input \"ids\" is missing");
        VERIFY_ERROR(runNet(parseNet("input x float32[1]; y = Mystery(x); output y")),
                     "Mystery \"y\": Kerf does not know this op");
    }

    void stopsWhenCancelled() {
        const std::stop_source source;
        Executor executor(parseNet("input x float32[1]; y = Neg(x); output y").graph,
                          {.progress = {source.get_token()}});
        source.request_stop();
        QVERIFY_THROWS_EXCEPTION(Cancelled, executor.run(Tensors{parseTensor("float32[1]")}));
    }

    void stopsInsideALoop() {
        Graph graph = *parseNet("input x float32[2]; weight go bool[] 1; y = Loop(, go, x); output y").graph;
        graph.nodes[0].attributes.push_back(
            {"body",
             parseNet("input i int64[]; input go bool[]; input v float32[2]; t = Tanh(v); output go, t").graph});
        const std::stop_source source;
        Executor executor(std::make_shared<Graph>(graph), {.progress = {source.get_token()}});
        const std::jthread stopper([&] {
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
            source.request_stop();
        });
        QVERIFY_THROWS_EXCEPTION(Cancelled, executor.run(Tensors{parseTensor("float32[2]")}));
    }

    void drawsValidIndicesAndLengths() {
        const Model net = parseNet(
            "input ids int64[23]; input lengths int32[5]; weight table float32[7,2];"
            "y = SparseLengthsSum(table, ids, lengths); output y",
            Format::Caffe2);
        const NamedTensors inputs = drawInputs(*inferShapes(net.graph));
        const Ints lengths = inputs.at("lengths").toInts();
        QCOMPARE(std::accumulate(lengths.begin(), lengths.end(), int64_t{0}), 23);
        QVERIFY(std::ranges::max(inputs.at("ids").toInts()) > 1);
        QCOMPARE(runNet(net, inputs)[0].dims(), (Ints{5, 2}));
    }

    void findsSizesThatFit() {
        const Model net = parseNet(
            "input past float32[1,p]; input now float32[1,n]; input mask float32[1,total];"
            "all = Concat<axis=1>(past, now); y = Mul(all, mask); output y");
        QCOMPARE(runNet(net)[0].rank(), 2);
    }

    void profilesEveryOp() {
        const Model net = parseNet(
            "input x float32[8,8]; weight w float32[8,8]; t = Transpose(w); m = MatMul(x, t); y = Relu(m); output y");
        const Profile profile = profileNet(net.graph, scheduleOn(*net.graph, openDevice("cpu")),
                                           drawInputs(*inferShapes(net.graph)), {.runs = 3});
        QCOMPARE(profile.total.runs, 3);
        QCOMPARE(profile.ops.size(), 3);
        QCOMPARE(profile.ops[0].time.count(), 0);
        QCOMPARE(profile.ops[1].flops.value_or(0), 2 * 8 * 8 * 8);
        QCOMPARE(profile.steps.size(), 4);
        for (const TimedStep& copy : {profile.steps.front(), profile.steps.back()}) {
            QCOMPARE(copy.kind, Step::Kind::Copy);
            QCOMPARE(copy.bytes, 8 * 8 * 4);
        }
        QCOMPARE(profile.ops[1].time, profile.steps[1].time);
        QVERIFY(profile.ops[2].time.count() > 0);
    }

    void plansMemoryWithoutOverlap() {
        std::mt19937 random(1);
        std::vector<Lifetime> buffers;
        for (int step = 0; step < 300; ++step)
            buffers.push_back({int64_t(1 + random() % 5000), step, step + int(random() % 6)});
        const MemoryPlan plan = planMemory(buffers);
        QVERIFY(plan.bytes < 12 * 5000);
        for (size_t a = 0; a < buffers.size(); ++a) {
            QVERIFY(plan.offsets[a] + buffers[a].bytes <= plan.bytes);
            for (size_t b = a + 1; b < buffers.size() && buffers[b].first <= buffers[a].last; ++b) {
                QVERIFY(plan.offsets[a] + buffers[a].bytes <= plan.offsets[b] ||
                        plan.offsets[b] + buffers[b].bytes <= plan.offsets[a]);
            }
        }
    }
};

KERF_SUITE(ExecutorTest);
#include "executor_test.moc"
