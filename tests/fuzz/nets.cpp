#include <google/protobuf/text_format.h>

#include <condition_variable>
#include <cstring>
#include <thread>

#include "engine/api/model_io.h"
#include "engine/base/running_job.h"
#include "engine/dialects/caffe2/dialect.h"
#include "engine/dialects/onnx/dialect.h"
#include "engine/ir/files/model_transaction.h"
#include "engine/partition/exports/cut_transformer.h"
#include "engine/runtime/sample_inputs.h"
#include "engine/transform/optimize.h"
#include "engine/transform/save_gate.h"
#include "proto/caffe2.pb.h"
#include "proto/onnx.pb.h"
#include "tests/fuzz/mutation.h"

namespace kerf::fuzz {
namespace {

using google::protobuf::TextFormat;
using pb::caffe2::BlobProto;
using pb::caffe2::NetDef;

/// A net may ask for any amount of honest work, which is not worth waiting for.
bool isQuickToRun(const Shapes& shapes) {
    double work = 0;
    attempt([&] {
        for (const Slot& slot : shapes.program.slots) work += estimate(slot.type.elements(), shapes.assumedSizes).value;
        for (const Instruction& instruction : shapes.program.instructions)
            work += estimate(shapes.program.flops(instruction), shapes.assumedSizes).value / 8;
    });
    return work < 1e6;
}

void cutAndExport(const Model& model, const ShapesPtr& shapes, const std::string& target) {
    Plan plan{.blockedPositions = {1}, .target = *builtInTarget(target)};
    const Partitioner partitioner(shapes);
    const Partition partition{model, shapes, plan, partitioner.cut(plan)};
    toString(partitioner.summarize(plan, partition.cut));
    CutTransformer(partition).transform({});
    plan.pipeline.stages = 2;
    partitioner.cut(plan);
}

void run(const Shapes& shapes, const std::string& device, const Progress& progress) {
    Workspace workspace(drawInputs(shapes));
    const Executor::Setup setup{
        .schedule = scheduleOn(*shapes.graph, openDevice(device)), .options = {.threads = 1}, .progress = progress};
    Executor(shapes.graph, setup).run(workspace);
}

void useNet(const Path& file) {
    // Cancels as an impatient user would. A job that then goes on is a finding, through libFuzzer's timeout.
    std::stop_source stop;
    const std::jthread user([&](const std::stop_token& done) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait_for(lock, done, std::chrono::milliseconds(500), [] { return false; });
        stop.request_stop();
    });
    const Progress progress{stop.get_token()};
    const RunningJob job(progress);

    const Model model = loadModel(file, {.progress = progress});
    // Caffe2 nets do not hold their input shapes, so the seeds carry hints as the net's name.
    ShapesPtr shapes;
    attempt([&] { shapes = inferShapes(model.graph, parseShapeHints(model.graph->name), {}, progress); });
    if (!shapes) shapes = inferShapes(model.graph, {}, {}, progress);

    const uintmax_t variety = file_size(file);
    attempt([&] { cutAndExport(model, shapes, std::array{"generic", "tensorrt", "dnnl"}[variety % 3]); });
    if (!isQuickToRun(*shapes)) return;
    attempt([&] { run(*shapes, variety % 2 == 0 ? "cpu" : "dnnl", progress); });
    if (variety % 4 != 0) return;
    attempt([&] {
        SaveGate gate(model);
        ModelTransaction unsaved(model, {});
        writeModel(optimize(model, {}, progress).model, file.parent_path(), gate, unsaved, progress);
    });
}

/// The small files under the folders whose names end in `suffix`.
std::vector<Path> seedFiles(std::string_view suffix) {
    const Path source = KERF_SOURCE_FOLDER;
    std::vector<Path> files;
    for (const Path& folder : {sampleNet(), source / "../shared", Path("/usr/share/libonnx-testdata")}) {
        std::error_code missing;
        for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, missing)) {
            if (entry.path().string().ends_with(suffix) && entry.file_size() < 40'000) files.push_back(entry.path());
        }
    }
    std::ranges::sort(files);
    return files;
}

Seeds onnxSeeds(const Path& /*scratch*/) {
    Seeds seeds;
    for (const Path& file : seedFiles(".onnx")) seeds.push_back(readFile(file));
    return seeds;
}

std::string mutateOnnx(const std::string& bytes, Dice& dice) {
    static const std::vector<std::string> types = [] {
        std::vector<std::string> names;
        for (const auto& [key, row] : onnx::dialect().ops()) names.emplace_back(row.type);
        return names;
    }();
    pb::onnx::ModelProto model;
    if (!model.ParseFromString(bytes)) return "";
    mutateMessage(model, dice, "op_type", types);
    return model.SerializeAsString();
}

NetDef textNet(const Path& file) {
    NetDef net;
    if (exists(file)) TextFormat::ParseFromString(readTextFile(file), &net);
    return net;
}

/// Each net in one file with its weights and hints, and the sample also as text.
Seeds caffe2Seeds(const Path& /*scratch*/) {
    Seeds seeds{readFile(sampleNet() / "predict_net.pbtxt")};
    for (const Path& file : seedFiles(".pbtxt")) {
        std::string init = file.filename();
        if (const size_t at = init.find("predict"); at != std::string::npos) init.replace(at, 7, "init");
        NetDef net = init == file.filename() ? NetDef() : textNet(file.parent_path() / init);
        net.MergeFrom(textNet(file));
        const Path hints = file.parent_path() / "inputs.txt";
        if (exists(hints)) net.set_name(readTextFile(hints));
        seeds.push_back(net.SerializeAsString());
    }
    return seeds;
}

void mutateNetDef(NetDef& net, Dice& dice) {
    static const std::vector<std::string> types = [] {
        std::vector<std::string> names;
        for (const auto& [key, row] : caffe2::dialect().ops()) names.emplace_back(row.type);
        return names;
    }();
    mutateMessage(net, dice, "type", types);
}

std::string mutateCaffe2(const std::string& bytes, Dice& dice) {
    NetDef net;
    if (!net.ParseFromString(bytes)) return mutateNumber(bytes, dice);
    mutateNetDef(net, dice);
    return net.SerializePartialAsString();
}

std::string minidbRecord(const std::string& key, const BlobProto& blob) {
    const std::string value = blob.SerializePartialAsString();
    const std::array<int32_t, 2> lengths = {int32_t(key.size()), int32_t(value.size())};
    return std::string(reinterpret_cast<const char*>(lengths.data()), sizeof lengths) + key + value;
}

Seeds minidbSeeds(const Path& /*scratch*/) {
    pb::caffe2::MetaNetDef meta;
    TextFormat::ParseFromString(R"(
        blobs { key: "INPUTS_BLOB_TYPE" value: "x" } blobs { key: "OUTPUTS_BLOB_TYPE" value: ["y", "r", "s"] }
        nets { key: "PREDICT_NET_TYPE" value { name: "x,1,2" external_input: ["x", "w", "b", "q", "h"]
            op { type: "FC" input: ["x", "w", "b"] output: "y" }
            op { type: "Int8Dequantize" input: "q" output: "r" } op { type: "Copy" input: "h" output: "s" } } })",
                                &meta);
    BlobProto blob;
    blob.set_name("!!META_NET_DEF");
    blob.set_content(meta.SerializeAsString());
    std::string file = minidbRecord(blob.name(), blob);
    for (const auto& [key, text] : std::initializer_list<std::pair<const char*, const char*>>{
             {"w#%0", R"(name: "w" tensor { dims: [1, 2] float_data: 2 segment { begin: 0 end: 1 } })"},
             {"w#%1", R"(name: "w" tensor { dims: [1, 2] float_data: 3 segment { begin: 1 end: 2 } })"},
             {"b#%0", R"(name: "b" tensor { dims: 1 data_type: FLOAT float_data: 1 })"},
             {"h#%0", R"(name: "h" tensor { dims: 2 data_type: FLOAT16 int32_data: [1, 2] })"},
             {"q", R"(name: "q" qtensor { dims: 2 precision: 8 scale: 1 bias: 0 is_signed: false data: [1, 2] })"}}) {
        TextFormat::ParseFromString(text, &blob);
        file += minidbRecord(key, blob);
    }
    return {file};
}

/// Changes each record with a small chance, and keeps the lengths right.
std::string mutateMinidb(const std::string& bytes, Dice& dice) {
    std::string changed;
    std::array<uint32_t, 2> lengths{};
    for (size_t at = sizeof lengths; at <= bytes.size(); at += sizeof lengths + lengths[0] + lengths[1]) {
        std::memcpy(lengths.data(), &bytes[at - sizeof lengths], sizeof lengths);
        BlobProto blob;
        if (at + lengths[0] > bytes.size() || !blob.ParsePartialFromString(bytes.substr(at + lengths[0], lengths[1])))
            break;
        if (dice() % 4 == 0) mutateMessage(blob, dice);
        changed += minidbRecord(bytes.substr(at, lengths[0]), blob);
    }
    return changed;
}

}  // namespace

std::vector<Fuzzer> netFuzzers() {
    google::protobuf::SetLogHandler(nullptr);
    return {{"onnx", useNet, onnxSeeds, mutateOnnx},
            {"caffe2", useNet, caffe2Seeds, mutateCaffe2},
            {"minidb", useNet, minidbSeeds, mutateMinidb}};
}

}  // namespace kerf::fuzz
