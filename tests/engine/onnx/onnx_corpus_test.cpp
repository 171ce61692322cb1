#include <set>

#include "engine/api/model_io.h"
#include "engine/base/text.h"
#include "engine/runtime/executor.h"
#include "engine/runtime/sample_inputs.h"
#include "tests/engine/onnx/messages.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

class OnnxCorpusTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void savesEqualAndRunsToTheInferredShapes_data() {
        SKIP_WITHOUT_SHARED();
        QTest::addColumn<std::string>("file");
        for (const char* folder : {"corpus/onnx", "traps"}) {
            for (const Path& path :
                 std::set<Path>(std::filesystem::recursive_directory_iterator(sharedFolder() / folder), {})) {
                if (path.extension() == ".onnx") QTest::newRow(path.parent_path().filename().c_str()) << path.string();
            }
        }
    }
    void savesEqualAndRunsToTheInferredShapes() {
        QFETCH(std::string, file);
        const Model model = loadModel(file);
        const ScratchFolder folder;
        saveModel(model, folder / "saved.onnx");
        QVERIFY(holdEqualMessages(file, folder / "saved.onnx"));

        const std::string hints = splitList(readTextFile(Path(file).parent_path() / "inputs.txt"), '\n').at(0);
        const ShapesPtr shapes = inferShapes(model.graph, parseShapeHints(hints));
        QVERIFY2(shapes->problems.empty(), shapes->problems.empty() ? "" : shapes->problems[0].message.c_str());
        Executor::Setup setup{.options = {.threads = 1}};
        for (const Node& node : model.graph->nodes) {
            std::ranges::copy_if(node.outputs, std::back_inserter(setup.fetch),
                                 [](ValueId value) { return value != noValue; });
        }
        Executor executor(model.graph, setup);
        const Tensors results = executor.run(executor.inputsFrom(Workspace(drawInputs(*shapes))));
        for (size_t i = 0; i < results.size(); ++i) {
            QVERIFY(shapes->type(setup.fetch[i]));
            COMPARE_TEXT(toString(*shapes->type(setup.fetch[i])), toString(results[i].type()));
        }
    }
};

KERF_SUITE(OnnxCorpusTest);
#include "onnx_corpus_test.moc"
