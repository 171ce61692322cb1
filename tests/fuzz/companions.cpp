#include "engine/api/model_io.h"
#include "engine/api/profile_io.h"
#include "engine/dialects/caffe2/net_files.h"
#include "engine/ir/graph/tensor_statistics.h"
#include "engine/partition/placement/partitioner.h"
#include "engine/partition/plan/aot_config_file.h"
#include "engine/runtime/npy.h"
#include "engine/runtime/sample_inputs.h"
#include "engine/transform/optimize.h"
#include "tests/fuzz/mutation.h"

namespace kerf::fuzz {
namespace {

const Model& sample() {
    static const Model model = loadModel(sampleNet());
    return model;
}

void cutSample(Plan plan) {
    static const ShapesPtr usual = inferShapes(sample().graph);
    dropUnmatched(plan, *sample().graph);
    const bool isUsual = plan.shapes.empty() && plan.bounds() == BoundShapeSpec{};
    const Partitioner partitioner(isUsual ? usual : inferShapes(sample().graph, plan.shapes, plan.bounds()));
    toString(partitioner.summarize(plan, partitioner.cut(plan)));
}

void useNpy(const Path& file) {
    const Tensor tensor = readNpy(file);
    npyBytes(tensor);
    statisticsOf(tensor);
}

Seeds npySeeds(const Path& /*scratch*/) {
    Seeds seeds;
    for (const DType type : {DType::Float32, DType::Float16, DType::Int64, DType::UInt8, DType::Bool}) {
        seeds.push_back(npyBytes(Tensor::zeros(type, {2, 3, 2})));
        seeds.push_back(npyBytes(Tensor::zeros(type, {})));
    }
    std::string turned = seeds[0];
    turned.replace(turned.find("False"), 5, "True ").replace(turned.find('<'), 1, ">");
    seeds.push_back(turned);
    return seeds;
}

/// As --shapes, value_info.json and --block-pos.
void useHints(const Path& file) {
    const std::string text = readTextFile(file);
    attempt([&] { cutSample({.shapes = parseShapeHints(text)}); });
    attempt([&] { cutSample({.shapes = caffe2::parseValueInfo(text)}); });
    attempt([&] { positionsText(parsePositions(text)); });
}

Seeds hintSeeds(const Path& /*scratch*/) {
    return {"mel,1,1,98,40", "mel, batch, 1, frames, 40, float32 # ids,64,int64", "0-3, 5",
            readFile(sampleNet() / "value_info.json")};
}

/// As a plan and as an AOTConfig.
void usePlan(const Path& file) {
    attempt([&] { cutSample({.config = loadAOTConfig(file)}); });
    isPlanFile(file);
    const Plan plan = loadPlan(file);
    attempt([&] { optionsFromRecipe(plan.passes, plan.shapes); });
    cutSample(plan);
}

Seeds planSeeds(const Path& scratch) {
    const Graph& graph = *sample().graph;
    Plan plan{.passes = recipeOf({.leftOut = {"a"}, .maxGrowth = 10}),
              .shapes = parseShapeHints("mel,batch,1,98,40"),
              .config = {.maxBatchSize = 4, .maxSeqSize = 8, .blockedOps = "Relu,FC", .minOps = 2},
              .broadcastInputs = {"mel"},
              .blockedPositions = {1, 2, 5},
              .allowedTypes = {"Softmax"},
              .pins = {{refTo(graph, NodeId(3)), "cpu"}, {refTo(graph, NodeId(4)), "dnnl"}},
              .tuned = {{refTo(graph, NodeId(0)), "cpu"}},
              .cutEdges = {graph.values[graph.nodes[6].outputs[0]].name}};
    bindPlan(plan, sample());
    Seeds seeds{aotConfigBytes(plan.config, "config.pb"), aotConfigBytes(plan.config, "config.pbtxt")};
    const auto add = [&] {
        savePlan(plan, scratch);
        seeds.push_back(readFile(scratch));
    };
    add();
    plan.addTarget(parseTarget(R"(name: "own")"));
    add();
    plan.pipeline = {.stages = 2, .memoryBytes = 1 << 20};
    add();
    return seeds;
}

void useTarget(const Path& file) {
    const Target target = findTarget(file.string());
    targetText(target);
    cutSample({.target = target});
}

Seeds targetSeeds(const Path& /*scratch*/) {
    Seeds seeds;
    for (const std::string& name : targetNames()) seeds.push_back(targetText(*builtInTarget(name)));
    return seeds;
}

void useProfile(const Path& file) { profileText(loadProfile(file, sample().graph)); }

Seeds profileSeeds(const Path& /*scratch*/) {
    const GraphPtr graph = sample().graph;
    const std::string& name = graph->label(NodeId(0));
    const std::string& type = graph->nodes[0].type;
    const NamedTensors inputs = drawInputs(*inferShapes(graph));
    return {profileText(profileNet(graph, scheduleOn(*graph, openDevice("dnnl")), inputs, {.runs = 1})),
            fmt::format(R"([{{"cat": "Session", "name": "model_run", "ts": 1, "dur": 90}},
                {{"cat": "Node", "name": "{}_kernel_time", "ts": 2, "dur": 40,
                  "args": {{"op_name": "{}", "provider": "CPUExecutionProvider", "node_index": "0"}}}}])",
                        name, type),
            fmt::format(R"(net_name: "n" stats {{ name: "n___0___{}" mean: 1.5 stddev: 0.1 }})", type)};
}

}  // namespace

std::vector<Fuzzer> companionFuzzers() {
    // Half of the changes, so that the parsers still get their share of broken text.
    const auto numbers = [](const std::string& text, Dice& dice) {
        return dice() % 2 == 0 ? mutateNumber(text, dice) : "";
    };
    return {{"npy", useNpy, npySeeds, numbers},
            {"hints", useHints, hintSeeds, numbers},
            {"plan", usePlan, planSeeds, numbers},
            {"target", useTarget, targetSeeds, numbers},
            {"profile", useProfile, profileSeeds, numbers}};
}

}  // namespace kerf::fuzz
