#pragma once

#include <QTest>

#include <functional>
#include <memory>
#include <string>

#include "engine/base/files.h"
#include "engine/ir/graph/tensor.h"

namespace kerf::test {

bool addSuite(const char* sourceFile, std::unique_ptr<QObject> (*make)());
/// Runs the suite that argv[1] names, passing on the other arguments to Qt Test.
int runSuite(int argc, char** argv);

Path sourceFolder();
/// The folder of real nets beside the checkout, or the one that KERF_SHARED names. Empty where there is none.
Path sharedFolder();

/// The message of the Error that `work` throws; empty if it throws none.
std::string errorOf(const std::function<void()>& work);
/// Empty if the types and dims agree, and no element is off by more than `tolerance` times the largest expected one.
std::string differenceOf(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);

struct ToolResult {
    int exitCode;
    std::string output;
    std::string errors;
};
/// Runs the built `kerf`.
ToolResult runKerf(const std::vector<std::string>& arguments);

/// A folder that is removed with this object.
class ScratchFolder {
public:
    ScratchFolder();
    ~ScratchFolder();
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;

    const Path& path() const { return m_path; }
    Path operator/(const Path& name) const { return m_path / name; }

private:
    Path m_path;
};

}  // namespace kerf::test

namespace QTest {
template <>
inline char* toString(const std::string& text) {
    return qstrdup(text.c_str());
}
}  // namespace QTest

/// Makes `Class` the suite of this file. The file then includes its own .moc.
#define KERF_SUITE(Class) \
    static const bool suiteAdded = kerf::test::addSuite(__FILE__, [] { return std::unique_ptr<QObject>(new (Class)); })

#define COMPARE_TEXT(actual, expected) QCOMPARE(std::string(actual), std::string(expected))

#define VERIFY_CONTAINS(text, part)                                             \
    do {                                                                        \
        const std::string wholeText(text);                                      \
        QVERIFY2(wholeText.find(part) != std::string::npos, wholeText.c_str()); \
    } while (false)

/// The statement must throw an Error whose message holds `part`.
#define VERIFY_ERROR(statement, part) VERIFY_CONTAINS(kerf::test::errorOf([&] { (void)(statement); }), part)

#define VERIFY_CLOSE(...) COMPARE_TEXT(kerf::test::differenceOf(__VA_ARGS__), "")

#define SKIP_WITHOUT_SHARED() \
    if (kerf::test::sharedFolder().empty()) QSKIP("the folder of real nets is not here")
