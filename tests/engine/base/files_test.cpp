#include "engine/base/files.h"

#include <fstream>

#include "engine/api/model_io.h"
#include "engine/base/running_job.h"
#include "engine/base/text.h"
#include "engine/partition/targets/target.h"
#include "engine/runtime/npy.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

class FilesTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void leavesOldFilesUntilCommit() {
        const ScratchFolder folder;
        writeFile(folder / "a", "old");
        {
            FileTransaction files;
            files.append(folder / "a", "new");
            files.append(folder / "b", "new");
        }
        COMPARE_TEXT(readFile(folder / "a"), "old");
        QCOMPARE(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
    }

    void savesThroughSymbolicLinks() {
        const ScratchFolder folder;
        writeFile(folder / "real", "old");
        create_symlink(folder / "real", folder / "link");
        writeFile(folder / "link", "new");
        QVERIFY(is_symlink(folder / "link"));
        COMPARE_TEXT(readFile(folder / "real"), "new");
    }

    void openFileSurvivesReplacementButNotRewriting() {
        const ScratchFolder folder;
        writeFile(folder / "a", "first");
        const InputFile replaced(folder / "a");
        writeFile(folder / "a", "second");
        COMPARE_TEXT(replaced.read(0, 5), "first");
        const InputFile rewritten(folder / "a");
        std::ofstream(folder / "a") << "x";
        VERIFY_ERROR(rewritten.read(0, 6), "changed by another program");
    }

    void cancelledJobReadsAndWritesNoMore() {
        const ScratchFolder folder;
        writeFile(folder / "a", "old");
        const std::stop_source stop;
        const Progress progress{stop.get_token()};
        stop.request_stop();
        {
            const RunningJob job(progress);
            QVERIFY_THROWS_EXCEPTION(Cancelled, readFile(folder / "a"));
            QVERIFY_THROWS_EXCEPTION(Cancelled, writeFile(folder / "a", "new"));
            QVERIFY_THROWS_EXCEPTION(Cancelled, parseTarget("name: 'a'"));
        }
        COMPARE_TEXT(readFile(folder / "a"), "old");
    }

    void keepsNamesAsText() {
        COMPARE_TEXT(percentEncoded("../gpu_0/data ü"), "..%2Fgpu_0%2Fdata%20%C3%BC");
        COMPARE_TEXT(percentDecoded("a%2Fb%2f%zz%"), "a/b/%zz%");
        COMPARE_TEXT(printable("a\x1b[1m\n"), "a\\x1B[1m\\x0A");
        COMPARE_TEXT(printable("\xff"), "\\xFF");
    }

    void writesAndReadsNpy() {
        const ScratchFolder folder;
        const NamedTensors tensors{{"gpu_0/data", parseTensor("float32[2,3]")},
                                   {"n", parseTensor("int64[] 7")},
                                   {"none", parseTensor("float16[0,4]")},
                                   {"flags", parseTensor("bool[5]")}};
        writeTensorFolder(folder.path(), tensors);
        QVERIFY(readTensorFolder(folder.path()) == tensors);
        writeFile(folder / "cut.npy", npyBytes(tensors.at("gpu_0/data")).substr(0, 140));
        VERIFY_ERROR(readNpy(folder / "cut.npy"), "cut.npy: it is cut short");
    }

    void readsColumnMajorBigEndianNpy() {
        const ScratchFolder folder;
        const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n";
        writeFile(folder / "a.npy", std::string("\x93NUMPY\1\0", 8) + char(header.size()) + '\0' + header +
                                        std::string("\0\1\0\4\0\2\0\5\0\3\0\6", 12));
        VERIFY_CLOSE(readNpy(folder / "a.npy"), parseTensor("int16[2,3] 1 2 3 4 5 6"), 0);
    }

    void checksTheShapeOfNpy() {
        const ScratchFolder folder;
        const auto read = [&](std::string_view shape) {
            const std::string header =
                fmt::format("{{'descr': '|b1', 'fortran_order': True, 'shape': ({}), }}\n", shape);
            writeFile(folder / "a.npy", std::string("\x93NUMPY\1\0", 8) + char(header.size()) + '\0' + header + "\7\1");
            return readNpy(folder / "a.npy");
        };
        QVERIFY(read("2L,") == parseTensor("bool[2] 1 1"));
        VERIFY_ERROR(read("-1, -2"), "a dim of \"-1\"");
        VERIFY_ERROR(read("0, 4000000000, 4000000000"), "does not fit in 64 bits");
        VERIFY_ERROR(read(fmt::to_string(fmt::join(Ints(33, 1), ","))), "more than 32 axes");
    }

    void namesWhatIsWrongWithANet_data() {
        QTest::addColumn<QByteArray>("bytes");
        QTest::addColumn<QString>("cause");
        QTest::newRow("empty") << QByteArray() << "is empty";
        QTest::newRow("zip") << QByteArray("PK\3\4....") << "zip archive";
        QTest::newRow("git lfs") << QByteArray("version https://git-lfs.github.com/spec/v1\n") << "git lfs pull";
        QTest::newRow("cut ONNX") << QByteArray("\x08\x07\x3A\x7F\x0A\x02") << "cut short";
        QTest::newRow("cut Caffe2") << QByteArray("\x0A\x01n\x12\x7F\x0A\x02") << "cut short";
        QTest::newRow("prose") << QByteArray("Dear reader,\n") << "line 1";
    }
    void namesWhatIsWrongWithANet() {
        QFETCH(QByteArray, bytes);
        QFETCH(QString, cause);
        const ScratchFolder folder;
        writeFile(folder / "net.pb", bytes.toStdString());
        VERIFY_ERROR(loadModel(folder / "net.pb"), cause.toStdString());
        VERIFY_ERROR(loadModel(folder / "net.pb"), "net.pb");
    }

    void readsTextWithAnyLineEnds() {
        const ScratchFolder folder;
        for (const char* end : {"\n", "\r\n", "\r"}) {
            writeFile(folder / "net.txt", fmt::format("op {{ input: 'x' output: 'a' type: 'Relu' }}{0}# note{0}op {{ "
                                                      "input: 'a' output: 'b' type: 'Relu' }}{0}",
                                                      end));
            QCOMPARE(loadModel(folder / "net.txt").graph->nodes.size(), 2);
        }
    }

    void readsLargeWeightsOnlyWhenNeeded_data() {
        QTest::addColumn<bool>("isOnnx");
        QTest::newRow("ONNX") << true;
        QTest::newRow("Caffe2") << false;
    }
    void readsLargeWeightsOnlyWhenNeeded() {
        QFETCH(bool, isOnnx);
        const ScratchFolder folder;
        const Model made = parseNet("input x float32[5000]; weight w float32[5000]; y = Add(x, w); output y",
                                    isOnnx ? Format::Onnx : Format::Caffe2);
        const auto weightOf = [](const Model& model) {
            return model.graph->values[model.graph->findValue("w")].weight->load();
        };
        saveModel(made, folder.path());
        QVERIFY(weightOf(loadModel(folder.path())) == weightOf(made));

        const Model opened = loadModel(folder.path());
        resize_file(opened.files.at(isOnnx ? 0 : 1), 100);
        VERIFY_ERROR(weightOf(opened), "changed by another program");
    }
};

KERF_SUITE(FilesTest);
#include "files_test.moc"
