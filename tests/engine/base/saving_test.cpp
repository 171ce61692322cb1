#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <QScopeGuard>
#include <QTemporaryDir>

#include <csignal>
#include <set>

#include "engine/api/model_io.h"
#include "engine/partition/exports/exports.h"
#include "tests/engine/onnx/messages.h"
#include "tests/support/cuts.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;
namespace fs = std::filesystem;

namespace {

/// Every file and link under the folder, hidden ones too.
std::string listing(const Path& folder) {
    std::set<std::string> names;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        if (entry.is_symlink() || !entry.is_directory())
            names.insert(entry.path().lexically_relative(folder).string() + (entry.is_symlink() ? "@" : ""));
    }
    return fmt::to_string(fmt::join(names, " "));
}

/// Runs `work` in another process that stops at each system call, and kills it once `isEnough`. False where this
/// system lets no process trace another.
bool stepThrough(const std::function<void()>& work, const std::function<bool()>& isEnough) {
    const pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(1);
        raise(SIGSTOP);
        errorOf(work);
        raise(SIGKILL);
    }
    int status = 0;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        if (isEnough()) {
            kill(child, SIGKILL);
        } else {
            ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
        }
    }
    return WIFSIGNALED(status);
}

/// Three files of which one is new and one is a link, whose target has no part in it.
struct SeveralFiles {
    static constexpr std::array names = {"net", "added", "weights"};
    ScratchFolder folder;

    SeveralFiles() {
        for (const char* name : {"net", "store/weights"}) writeFile(folder / name, "old");
        create_symlink(Path("store/weights"), folder / "weights");
    }
    void save() const {
        FileTransaction files;
        for (const char* name : names) files.append(folder / name, "new");
        files.commit();
    }
    std::string contents() const {
        std::string text;
        for (const char* name : names) text += exists(folder / name) ? readFile(folder / name) + " " : "- ";
        return text + readFile(folder / "store/weights");
    }
};

Model netWith(float weight, Format format) {
    Graph graph = *parseNet("input x float32[5000]; weight w float32[5000]; y = Add(x, w); output y", format).graph;
    graph.values[graph.findValue("w")].weight = std::make_shared<Weight>(Tensor::of(std::vector<float>(5000, weight)));
    return {dialectFor(format), std::make_shared<Graph>(std::move(graph))};
}

/// Its weight is in w.bin. It is marked as edited, so that saving it writes a data file.
Model externalNetWith(float weight, const Path& folder) {
    const std::vector<float> values(5000, weight);
    writeFile(folder / "w.bin", {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
    Model model = loadModel(
        writeOnnx(folder / "source.onnx", onnxNode("Neg", "w", "y") + onnxValue("output", "y") +
                                              "initializer { name: 'w' data_type: 1 dims: 5000 data_location: 1 "
                                              "external_data { key: 'location' value: 'w.bin' } }"));
    model.graph = std::make_shared<Graph>(*model.graph);
    return model;
}

float weightOf(const Model& model) {
    return model.graph->values[model.graph->findValue("w")].weight->load().data<float>()[4999];
}

}  // namespace

class SavingTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void filesAreAllOldOrAllNewAtEveryMoment() {
        const SeveralFiles files;
        std::vector<std::string> seen;
        const auto look = [&] {
            if (seen.empty() || seen.back() != files.contents()) seen.push_back(files.contents());
            return false;
        };
        if (!stepThrough([&] { files.save(); }, look)) QSKIP("processes cannot be traced here");
        COMPARE_TEXT(fmt::to_string(fmt::join(seen, ", ")), "old - old old, new new new old");
        COMPARE_TEXT(listing(files.folder.path()), "added net store/weights weights");
    }

    void nextSaveClearsUpAfterAKill() {
        const SeveralFiles files;
        if (!stepThrough([&] { files.save(); }, [&] { return is_symlink(files.folder / "added"); }))
            QSKIP("processes cannot be traced here");
        COMPARE_TEXT(files.contents(), "old - old old");
        files.save();
        COMPARE_TEXT(files.contents(), "new new new old");
        COMPARE_TEXT(listing(files.folder.path()), "added net store/weights weights");
    }

    void failedRenameBringsBackTheOldFiles() {
        const SeveralFiles files;
        writeFile(files.folder / "last", "old");
        const auto save = [&] {
            FileTransaction transaction;
            for (const char* name : {"net", "added", "weights", "last"}) transaction.append(files.folder / name, "new");
            transaction.commit();
        };
        const auto obstruct = [&] {
            if (is_symlink(files.folder / "net") && is_regular_file(files.folder / "last")) {
                rename(files.folder / "last", files.folder / "moved");
                create_directory(files.folder / "last");
            }
            return false;
        };
        if (!stepThrough(save, obstruct)) QSKIP("processes cannot be traced here");
        COMPARE_TEXT(files.contents(), "old - old old");
        COMPARE_TEXT(listing(files.folder.path()), "moved net store/weights weights@");
    }

    void fullDiskLeavesTheOldModel() {
        const ScratchFolder folder;
        saveModel(netWith(1, Format::Caffe2), folder.path());
        const std::string before = listing(folder.path());
        rlimit usual{};
        getrlimit(RLIMIT_FSIZE, &usual);
        const rlimit small{10'000, usual.rlim_max};
        std::signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &small);
        const std::string error = errorOf([&] { saveModel(netWith(2, Format::Caffe2), folder / "predict_net.pb"); });
        setrlimit(RLIMIT_FSIZE, &usual);
        VERIFY_CONTAINS(error.c_str(), "cannot write " + (folder / "init_net.pb").string());
        QCOMPARE(weightOf(loadModel(folder.path())), 1);
        COMPARE_TEXT(listing(folder.path()), before);
    }

    void refusesWhatIsReadOnly_data() {
        QTest::addColumn<QString>("name");
        QTest::newRow("folder") << ".";
        QTest::newRow("one file") << "init_net.pb";
    }
    void refusesWhatIsReadOnly() {
        QFETCH(QString, name);
        constexpr uid_t nobody = 65534;
        const uid_t user = geteuid();
        if (user == 0 && seteuid(nobody) != 0) QSKIP("nothing is read-only for root");
        const auto beUserAgain = qScopeGuard([&] { QCOMPARE(seteuid(user), 0); });
        if (!QTemporaryDir().isValid()) QSKIP("only root may write temporary files");

        const ScratchFolder folder;
        saveModel(netWith(1, Format::Caffe2), folder.path());
        const std::string before = listing(folder.path());
        permissions(folder / name.toStdString(), fs::perms::owner_read | fs::perms::owner_exec);
        const std::string error = errorOf([&] { saveModel(netWith(2, Format::Caffe2), folder / "predict_net.pb"); });
        permissions(folder.path(), fs::perms::owner_all);
        VERIFY_CONTAINS(error.c_str(), ".pb: Permission denied");
        QCOMPARE(weightOf(loadModel(folder.path())), 1);
        COMPARE_TEXT(listing(folder.path()), before);
    }

    void cancelledSaveLeavesTheOldModel() {
        const ScratchFolder folder;
        saveModel(netWith(1, Format::Caffe2), folder.path());
        const std::string before = listing(folder.path());
        std::stop_source stop;
        const Progress progress{stop.get_token(), [&](std::string_view stage, double) {
                                    if (stage == "Writing the weights") stop.request_stop();
                                }};
        QVERIFY_THROWS_EXCEPTION(Cancelled, saveModel(netWith(2, Format::Caffe2), folder / "predict_net.pb", progress));
        QCOMPARE(weightOf(loadModel(folder.path())), 1);
        COMPARE_TEXT(listing(folder.path()), before);
    }

    void openModelKeepsItsWeightsWhenSavedOver_data() {
        QTest::addColumn<QString>("kind");
        for (const char* kind : {"Caffe2", "ONNX", "external data"}) QTest::newRow(kind) << kind;
    }
    void openModelKeepsItsWeightsWhenSavedOver() {
        QFETCH(QString, kind);
        const ScratchFolder folder;
        const auto net = [&](float weight) {
            return kind == "external data" ? externalNetWith(weight, folder.path())
                                           : netWith(weight, kind == "ONNX" ? Format::Onnx : Format::Caffe2);
        };
        const Path saved = saveModel(net(1), folder / "model");
        const std::string before = listing(folder / "model");
        Model open = loadModel(folder / "model");
        open.graph = std::make_shared<Graph>(*open.graph);
        saveModel(open, folder / "model");
        QCOMPARE(weightOf(loadModel(folder / "model")), 1);
        saveModel(net(2), saved);
        QCOMPARE(weightOf(loadModel(folder / "model")), 2);
        QCOMPARE(weightOf(open), 1);
        COMPARE_TEXT(listing(folder / "model"), before);
    }

    void keepsTheDataThatACopyOfTheModelReads() {
        const ScratchFolder folder;
        saveModel(externalNetWith(1, folder.path()), folder / "out/m.onnx");
        copy_file(folder / "out/m.onnx", folder / "out/m.onnx.bak");
        for (const float weight : {2, 3}) saveModel(externalNetWith(weight, folder.path()), folder / "out/m.onnx");
        QCOMPARE(weightOf(loadModel(folder / "out/m.onnx.bak")), 1);
        QCOMPARE(weightOf(loadModel(folder / "out/m.onnx")), 3);
        COMPARE_TEXT(listing(folder / "out"), "m.onnx m.onnx.2.data m.onnx.bak m.onnx.data");
    }

    void keepsTheInitNetOfARenamedNet() {
        const ScratchFolder folder;
        saveModel(netWith(1, Format::Caffe2), folder.path());
        rename(folder / "predict_net.pb", folder / "original.pb");
        VERIFY_ERROR(saveModel(netWith(2, Format::Caffe2), folder.path()), "original.pb needs; choose another name");
    }

    void exportKeepsAnotherProgramsManifest() {
        const ScratchFolder folder;
        writeFile(folder / "manifest.json", R"({"name": "my app"})");
        VERIFY_ERROR(exportParts(partitionOf(netWith(1, Format::Onnx), planFor("any")), folder.path()),
                     "not that of an earlier export");
        COMPARE_TEXT(listing(folder.path()), "manifest.json");
    }

    void commandsDoNotSaveOtherThingsOverTheNet() {
        const ScratchFolder folder;
        const Path net = folder / "m.onnx";
        saveModel(netWith(1, Format::Onnx), net);
        VERIFY_CONTAINS(runKerf({"partition", net, "--save-plan", net}).errors, "which holds the net");
        QCOMPARE(weightOf(loadModel(net)), 1);
    }
};

KERF_SUITE(SavingTest);
#include "saving_test.moc"
