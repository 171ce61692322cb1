#include "engine/api/model_io.h"
#include "engine/api/profile_io.h"
#include "engine/base/json.h"
#include "engine/partition/plan/optimized_plan.h"
#include "tests/support/cuts.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

/// Users have files like those in tests/data/version_1, so every later Kerf must open them whole.
class ReleasedFilesTest : public QObject {
    Q_OBJECT

    Path m_files = sourceFolder() / "tests/data/version_1";
    Path m_sample = canonical(sourceFolder()) / "resources/samples/keyword_spotter";

private Q_SLOTS:
    void opensAPlanOfVersion1() {
        const OpRule convolution{.types = {"Conv"},
                                 .elementTypes = {DType::Float32},
                                 .minRank = 4,
                                 .maxRank = 4,
                                 .constantInputs = {1, 2},
                                 .maxOutputs = 1,
                                 .attributes = {{.name = "order", .oneOf = {"NCHW"}},
                                                {.name = "kernel", .min = 1, .max = 3.5},
                                                {.name = "dilation", .forbidden = true}}};
        const Plan expected{.net = m_sample / "predict_net.pbtxt",
                            .init = m_sample / "init_net.pbtxt",
                            .fingerprint = "43ad4ab339035b06",
                            .passes = {"fold-scales", "without fold-scales at block/bn_0"},
                            .shapes = {{"mel", {DType::Float32, {Dim::symbol("batch", 4), 1, 98, 40}}}},
                            .config = {4, 98, true, "Sum", 2, "\xf8\x06\x2a"},
                            .broadcastInputs = {"mel"},
                            .blockedPositions = {0, 1, 4},
                            .allowedTypes = {"Concat"},
                            .target = {.name = "npu",
                                       .description = "A made-up accelerator",
                                       .sources = {"None"},
                                       .deviceType = DeviceTypeProto::FPGA,
                                       .elementTypes = {DType::Float32, DType::Int64},
                                       .maxRank = 4,
                                       .rules = {convolution, {.types = {"Relu", "Sum", "FC", "SpatialBN"}}},
                                       .hardware = {64e6, 2.5e12, 1e11, 8e9, 1.5e-5}},
                            .pins = {{{"keyword", "Softmax"}, "generic"}},
                            .tuned = {{{"speech/fc_0", "FC"}, "cpu"}},
                            .cutEdges = {"mix/concat_0"},
                            .pipeline = {2, 8'000'000}};
        QVERIFY(loadPlan(m_files / "keyword_spotter.plan") == expected);
    }

    void planOfVersion1StillGivesItsCut() {
        Plan plan = loadPlan(m_files / "keyword_spotter.plan");
        const Model opened = loadModel(plan.net, {plan.init});
        COMPARE_TEXT(fingerprintOf(*opened.graph), plan.fingerprint);
        const Model model = replayPasses(plan, opened).model;
        QVERIFY(dropUnmatched(plan, *model.graph).empty());
        QCOMPARE(partitionOf(model, plan).cut.groups.size(), 2);
        plan.pipeline = {};
        COMPARE_TEXT(
            groupsText(partitionOf(model, plan).cut),
            "cpu:0-4,9 npu:5-8,10-11 cpu:12 npu:13-15 cpu:16-17 npu:18-19,22 cpu:20-21,23-26,28-30 generic:27");
    }

    void opensAProfileOfVersion1() {
        const Path file = m_files / "keyword_spotter.kprofile";
        const Json expected = parseJson(readFile(file)).flatten();
        const Json found = parseJson(profileText(loadProfile(file, loadModel(m_sample).graph))).flatten();
        for (const auto& [key, value] : expected.items()) {
            if (key == "/kerf_profile") continue;
            const bool isEqual = value.is_number_float()
                                     ? qFuzzyCompare(found.at(key).get<double>() + 1, value.get<double>() + 1)
                                     : found.at(key) == value;
            QVERIFY2(isEqual, key.c_str());
        }
    }
};

KERF_SUITE(ReleasedFilesTest);
#include "released_files_test.moc"
