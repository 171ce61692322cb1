#include "tests/support/suite.h"

#include <QCoreApplication>
#include <QProcess>
#include <QTemporaryDir>

#include <cmath>
#include <map>

namespace kerf::test {
namespace {

auto& suites() {
    static std::map<std::string, std::unique_ptr<QObject> (*)()> all;
    return all;
}

Path binaryFolder() { return QCoreApplication::applicationDirPath().toStdString(); }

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
    if (actual.type() != expected.type()) return fmt::format("got {}, expected {}", actual.type(), expected.type());
    const std::vector<double> got = actual.toDoubles();
    const std::vector<double> wanted = expected.toDoubles();
    double largest = 0;
    for (const double value : wanted) {
        if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    }
    for (size_t i = 0; i < got.size(); ++i) {
        const bool same = got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]));
        if (!same && !(std::abs(got[i] - wanted[i]) <= tolerance * largest)) {
            return fmt::format("element {} of {} is {}, expected {}", i, actual.type(), got[i], wanted[i]);
        }
    }
    return {};
}

ToolResult runKerf(const std::vector<std::string>& arguments) {
    QStringList list;
    for (const std::string& argument : arguments) list << QString::fromStdString(argument);
    QProcess process;
    process.start(QString::fromStdString(binaryFolder() / "kerf"), list);
    process.waitForFinished(-1);
    return {process.exitStatus() == QProcess::NormalExit ? process.exitCode() : -1,
            process.readAllStandardOutput().toStdString(), process.readAllStandardError().toStdString()};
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
