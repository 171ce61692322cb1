#include "engine/base/platform/process.h"

#include "engine/base/platform/system.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;
using platform::Process;

namespace {

void exchangeUntil(std::deque<Process>& processes, const std::function<bool()>& isDone) {
    while (!isDone()) Process::exchange(processes, std::chrono::milliseconds(20));
}

Process& start(std::deque<Process>& processes, const std::string& script) {
    return processes.emplace_back(std::vector<std::string>{"sh", "-c", script});
}

}  // namespace

class ProcessTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void answersOneRequestAfterAnother() {
        std::deque<Process> processes;
        Process& cat = start(processes, "exec cat");
        // The second is more than the pipes hold, so it must be read while it is still being written.
        for (const std::string& request : {std::string("hello"), std::string(3 << 20, 'x') + "end"}) {
            cat.write(request);
            exchangeUntil(processes, [&] { return cat.output().size() >= request.size(); });
            QVERIFY(cat.output() == request);
            cat.output().clear();
        }
        QVERIFY(!cat.hasOutputEnded());
    }

    void keepsItsInputFromOtherChildren() {
        std::deque<Process> processes;
        Process& counter = start(processes, "wc -c");
        start(processes, "exec sleep 600");
        counter.write("four");
        counter.endInput();
        exchangeUntil(processes, [&] { return counter.hasOutputEnded(); });
        COMPARE_TEXT(counter.output(), "4\n");
    }

    void survivesAChildThatDoesNotRead() {
        std::deque<Process> processes;
        Process& child = start(processes, "echo no thanks >&2");
        exchangeUntil(processes, [&] { return child.hasOutputEnded(); });
        child.write(std::string(3 << 20, 'x'));
        for (int i = 0; i < 3; ++i) Process::exchange(processes, std::chrono::milliseconds(20));
        COMPARE_TEXT(child.errors(100), "no thanks\n");
        COMPARE_TEXT(child.errors(2), "no");
    }

    void leavesNoChildBehind() {
        std::deque<Process> processes;
        Process& child = start(processes, "echo $$; exec sleep 600");
        exchangeUntil(processes, [&] { return child.output().ends_with('\n'); });
        const int id = std::stoi(child.output());
        QVERIFY(platform::threadExists(id));
        processes.clear();
        QVERIFY(!platform::threadExists(id));
    }

    void saysWhyItCannotStart() { VERIFY_ERROR(Process({"no-such-program"}), "No such file"); }
};

KERF_SUITE(ProcessTest);
#include "process_test.moc"
