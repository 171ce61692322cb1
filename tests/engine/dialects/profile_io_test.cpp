#include "engine/api/profile_io.h"

#include <QJsonArray>
#include <QJsonDocument>

#include "engine/base/json.h"
#include "engine/runtime/sample_inputs.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

class ProfileIoTest : public QObject {
    Q_OBJECT

    ScratchFolder m_folder;
    GraphPtr m_graph = parseNet(
                           "input x float32[1,2,4,4]; weight w float32[2,2,1,1]; c = Conv(x, w); r = Relu(c); e = "
                           "Erf(r); -1+1 = Erf(e); output -1+1")
                           .graph;
    Profile m_profile = profileNet(m_graph, {}, drawInputs(*inferShapes(m_graph)), {.runs = 2});

    Profile load(std::string_view bytes) const {
        writeFile(m_folder / "profile", bytes);
        return loadProfile(m_folder / "profile", m_graph);
    }

    static std::string kernel(std::string_view name, std::string_view type, int index, int microseconds) {
        return fmt::format(
            R"({{"cat":"Node","name":"{}_kernel_time","dur":{},"args":{{"op_name":"{}","node_index":"{}","provider":"CUDA"}}}},)",
            name, microseconds, type, index);
    }

private Q_SLOTS:
    void reopensItsOwnFileWhole() {
        COMPARE_TEXT(profileText(load("\xEF\xBB\xBF" + profileText(m_profile))), profileText(m_profile));
    }

    void fitsAProfileToAChangedNet() {
        const Profile profile =
            load(R"({"kerf_profile": 1, "total_ms": 3, "p95_ms": 4, "spread_ms": 0.5, "runs": 9, "setup_ms": 20,
            "conditions": {"threads": "2"}, "nested_ops": [{"name": "n", "type": "Add", "calls": 5, "ms": 1}], "unmatched": [],
            "ops": [{"name": "gone", "type": "Abs", "device": "cpu", "ms": 1, "flops": 1, "bytes": 8},
                    {"name": "c", "type": "Conv", "device": "cuda", "ms": 2, "flops": 128, "bytes": 272}],
            "steps": [{"kind": "compute", "label": "Abs", "device": "cpu", "bytes": 0, "ms": 1, "ops": [0], "shares": [1]},
                      {"kind": "compute", "label": "Conv", "device": "cuda", "bytes": 0, "ms": 2, "ops": [1], "shares": [1]}]})");
        QCOMPARE(profile.ops[0].time.count(), 2);
        COMPARE_TEXT(profile.ops[0].device, "cuda");
        QCOMPARE(profile.nested.at(0).calls, 5);
        COMPARE_TEXT(profile.unmatched.at(0).first, "Abs");
    }

    void exportsCsvAndTrace() {
        saveProfile(m_profile, m_folder / "p.CSV");
        VERIFY_CONTAINS(readFile(m_folder / "p.CSV"), "\n3,\"'-1+1\",\"Erf\",\"cpu\",1,");
        saveProfile(m_profile, m_folder / "p.trace.json");
        const QJsonDocument trace =
            QJsonDocument::fromJson(QByteArray::fromStdString(readFile(m_folder / "p.trace.json")));
        QCOMPARE(trace["traceEvents"].toArray().size(), 7);
        QCOMPARE(trace["traceEvents"][3]["name"], "Relu");
        QCOMPARE(trace["traceEvents"][2]["ts"], trace["traceEvents"][1]["dur"]);
    }

    void importsProfDag() {
        const Profile profile = load(
            "stats { name: 'a___net___0___Conv(CUDNN)' mean: 1.5 }\r\nstats { name: 'a___net___1___FC' mean: 2 }\r\n");
        QCOMPARE(profile.ops[0].time.count(), 1.5);
        QCOMPARE(profile.unmatched.size(), 1);
        VERIFY_ERROR(load("stats { name: 'Conv' mean: 1 }"), "totals by op type only");
    }

    void saysWhatIsWrong() {
        VERIFY_ERROR(load(profileText(m_profile).substr(0, 100)), "profile: it is damaged");
        VERIFY_ERROR(load(R"({"kerf_profile": 2})"), "version 2, and this Kerf reads up to version 1; update Kerf");
        VERIFY_ERROR(load("{}"), "no profile of Kerf");
        VERIFY_ERROR(load(std::string(1000, '[') + std::string(1000, ']')), "nested too deeply");
        VERIFY_ERROR(load("[" + kernel("Odd", "Odd", 1, 5) + R"({"name":"x"}])"), "none of its entries matches");
    }

    void refusesImpossibleFigures() {
        for (const char* key : {"runs", "total_ms", "bytes"}) {
            for (const char* number : {"-1", "1e300"}) {
                Json json = parseJson(profileText(m_profile));
                (json.contains(key) ? json : json["steps"][0])[key] = parseJson(number);
                VERIFY_ERROR(load(jsonText(json)), fmt::format("\"{}\" is ", key));
            }
        }
        VERIFY_ERROR(load("stats { name: 'a___0___Conv' mean: nan }"), "takes nan ms");
    }

    void countsCallsInsideLoops() {
        Graph graph = *parseNet("input x float32[2]; weight n int64[] 7; y = Loop(n, , x); output y").graph;
        graph.nodes[0].attributes.push_back(
            {"body",
             parseNet("input i int64[]; input go bool[]; input v float32[2]; t = Tanh(v); output go, t").graph});
        const GraphPtr net = std::make_shared<Graph>(graph);
        const Profile profile = profileNet(net, {}, drawInputs(*inferShapes(net)), {.runs = 1});
        COMPARE_TEXT(profile.nested.at(0).type, "Tanh");
        QCOMPARE(profile.nested.at(0).calls, 7);
    }
};

KERF_SUITE(ProfileIoTest);
#include "profile_io_test.moc"
