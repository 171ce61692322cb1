#include <QCoreApplication>

#include "tests/support/suite.h"

int main(int argc, char** argv) {
    const QCoreApplication application(argc, argv);
    return kerf::test::runSuite(argc, argv);
}
