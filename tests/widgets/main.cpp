#include <QApplication>

#include "tests/support/suite.h"

int main(int argc, char** argv) {
    // Settings and recovery files go to a folder of this run's own, so tests neither read nor spoil the user's.
    const kerf::test::ScratchFolder home;
    qputenv("XDG_CONFIG_HOME", (home / "config").c_str());
    qputenv("XDG_DATA_HOME", (home / "data").c_str());
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("Kerf");
    QApplication::setApplicationName("Kerf");
    return kerf::test::runSuite(argc, argv);
}
