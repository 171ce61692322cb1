#include <QtWidgets>

#include "engine/api/plugins.h"
#include "tests/support/programs.h"
#include "tests/widgets/user.h"

using namespace kerf;
using namespace kerf::test;

class BackendWindowTest : public QObject {
    Q_OBJECT

    const ScratchFolder m_folder;
    const Path m_net = savedNet(m_folder / "net.onnx",
                                "input x float32[64]; r = Relu(x); p = toy.Positives(r); y = Tanh(p); output y");

private Q_SLOTS:
    void initTestCase() {
        qputenv("KERF_PLUGINS", (binaryFolder() / "libtoy_backend.so").c_str());
        loadPlugins();
    }

    void cutsForAPluginAndProfilesOnIt() {
        User user;
        user.open(m_net);
        user.pick("Target", "toy");
        COMPARE_TEXT(user.read("Group count"), "2");
        COMPARE_TEXT(user.deviceOf("p"), "toy");
        COMPARE_TEXT(user.deviceOf("y"), "cpu");

        user.click("Profile");
        VERIFY_CONTAINS(user.read("Op times"), "p | Positives | toy |");
        VERIFY_CONTAINS(user.read("Op times"), "y | Tanh | cpu |");

        user.pick("Run on", "All on toy:quiet");
        user.click("Profile");
        VERIFY_CONTAINS(user.read("Op times"), "p | Positives | toy:quiet |");
    }

    void theProgramLoadsPlugins() {
        const ToolResult result = runProgram(
            binaryFolder() / "kerf-gui", {m_net, "--target", "toy", "--measure", "--screenshot", m_folder / "toy.png"});
        QVERIFY2(result.exitCode == 0, result.errors.c_str());
    }
};

KERF_SUITE(BackendWindowTest);

#include "backend_window_test.moc"
