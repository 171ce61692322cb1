#include "engine/runtime/memory_plan.h"

#include <random>

#include "tests/support/suite.h"

using namespace kerf;

class MemoryPlanTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void keepsArenasWithinTheirLimit() {
        constexpr int64_t limit = 4096;
        std::mt19937 random(1);
        std::vector<Lifetime> buffers;
        for (int step = 0; step < 300; ++step)
            buffers.push_back({int64_t(1 + random() % 5000), step, step + int(random() % 6)});
        const SplitMemoryPlan plan = planSplitMemory(buffers, 64, limit);
        QVERIFY(plan.arenaBytes.size() <= 6);
        for (size_t a = 0; a < buffers.size(); ++a) {
            const int64_t end = plan.offsets[a] + buffers[a].bytes;
            QVERIFY(end <= plan.arenaBytes[plan.arenas[a]]);
            QVERIFY(end <= limit || plan.offsets[a] == 0);
            for (size_t b = a + 1; b < buffers.size() && buffers[b].first <= buffers[a].last; ++b) {
                QVERIFY(plan.arenas[a] != plan.arenas[b] || end <= plan.offsets[b] ||
                        plan.offsets[b] + buffers[b].bytes <= plan.offsets[a]);
            }
        }
    }
};

KERF_SUITE(MemoryPlanTest);
#include "memory_plan_test.moc"
