#include "tests/support/suite.h"

#include <QCoreApplication>
#include <QTemporaryDir>

#include <cmath>
#include <map>

#include "engine/runtime/check/deviation.h"
#include "tests/support/programs.h"

namespace kerf::test {
namespace {

auto& suites() {
    static std::map<std::string, std::unique_ptr<QObject> (*)()> all;
    return all;
}

}  // namespace

bool addSuite(const char* sourceFile, std::unique_ptr<QObject> (*make)()) {
    return suites().emplace(Path(sourceFile).stem(), make).second;
}

int runSuite(int argc, char** argv) {
    if (argc > 1 && suites().contains(argv[1])) return QTest::qExec(suites()[argv[1]]().get(), argc - 1, argv + 1);
    fmt::print(stderr, "usage: {} SUITE [Qt Test options]\n", argv[0]);
    for (const auto& [name, make] : suites()) fmt::print(stderr, "  {}\n", name);
    return 2;
}

Path sourceFolder() { return readFile(binaryFolder() / "source_folder.txt"); }

Path sharedFolder() {
    const Path folder = qEnvironmentVariableIsSet("KERF_SHARED") ? Path(qgetenv("KERF_SHARED").toStdString())
                                                                 : sourceFolder().parent_path() / "shared";
    return exists(folder / "corpus") ? folder : Path();
}

std::string errorOf(const std::function<void()>& work) {
    try {
        work();
    } catch (const Error& error) {
        return error.what();
    }
    return {};
}

std::string differenceOf(const Tensor& actual, const Tensor& expected, double tolerance) {
    const Deviation deviation = deviationOf(actual, expected);
    return deviation.relative > tolerance ? deviation.worst : std::string();
}

ScratchFolder::ScratchFolder() {
    QTemporaryDir folder;
    folder.setAutoRemove(false);
    m_path = folder.path().toStdString();
}

ScratchFolder::~ScratchFolder() {
    std::error_code ignored;
    remove_all(m_path, ignored);
}

}  // namespace kerf::test
