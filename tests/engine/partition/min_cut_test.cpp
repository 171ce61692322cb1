#include "engine/partition/tuning/min_cut.h"

#include <numeric>

#include "tests/support/suite.h"

using namespace kerf;

class MinCutTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void chargesManyItemsOnce_data() {
        QTest::addColumn<int>("count");
        for (const int count : {2, 16, 17, 300}) QTest::addRow("%d items", count) << count;
    }
    /// Any one item that gains more on a side than the shared cost of that side takes all the others along.
    void chargesManyItemsOnce() {
        QFETCH(int, count);
        using enum TwoWayChoice::Side;
        std::vector<int> items(count);
        std::iota(items.begin(), items.end(), 0);
        for (const auto& [shared, other] : {std::pair(First, Second), std::pair(Second, First)}) {
            for (const double gain : {5.0, 20.0}) {
                TwoWayChoice choice(count);
                choice.addCost(items, shared, 10);
                for (const int& item : items) choice.addCost({&item, 1}, other, item == count / 2 ? gain : 0.001);
                QVERIFY(choice.solve() == std::vector(count, gain > 10 ? shared : other));
            }
        }
    }
};

KERF_SUITE(MinCutTest);
#include "min_cut_test.moc"
