#include "engine/ir/graph/dim.h"

#include <random>

#include "tests/support/suite.h"

using namespace kerf;

class DimTest : public QObject {
    Q_OBJECT

    const Dim m_batch = Dim::symbol("batch", 8);
    const Dim m_seq = Dim::symbol("seq");

private Q_SLOTS:
    void printsInNormalForm() {
        COMPARE_TEXT(toString(1 + m_seq + m_seq), "2*seq+1");
        COMPARE_TEXT(toString(m_seq * m_batch * 3 - m_seq), "3*batch*seq-seq");
        COMPARE_TEXT(toString((m_seq - 1) / 2 + 1), "(seq+1)/2");
        COMPARE_TEXT(toString(ceilDiv(ceilDiv(m_seq, 2), 2)), "(seq+3)/4");
        COMPARE_TEXT(toString(m_seq / 2 * 3), "3*(seq/2)");
    }

    void dividesExactly() {
        QVERIFY(m_batch * m_seq * 384 / (m_seq * 32) == m_batch * 12);
        QVERIFY((m_batch * m_seq + m_batch * 3) / (m_seq + 3) == m_batch);
        QVERIFY(m_seq * 6 % 3 == 0);
    }

    void comparesWhatIsProvable() {
        QVERIFY(min(m_seq, INT64_MAX) == m_seq);
        QVERIFY(max(m_seq, min(m_seq, 512)) == m_seq);
        QVERIFY(max(m_seq + INT64_MIN, -1) == -1);
        QVERIFY(isEqual(m_seq, -1) == false);
        QVERIFY(isLess(m_seq, m_seq + 1) == true);
        QVERIFY(!isLess(m_seq, m_batch).has_value());
        QVERIFY(!mayEqual(m_batch, 9));
    }

    void carriesBounds() {
        QCOMPARE((m_batch * 20 + 1).bound(), 161);
        QCOMPARE(min(m_seq, 512).bound(), 512);
        QVERIFY(!(m_batch * m_seq).bound());
    }

    void refusesOverflow() { VERIFY_ERROR(Dim(INT64_MAX / 2) * 3, "does not fit"); }

    void staysShortWhenDoubledOften() {
        Dim dim = m_seq;
        for (int i = 0; i < 200; ++i) dim = max(dim / 3 + m_batch, min(dim, m_batch * 2));
        QVERIFY(toString(dim).size() < 1000);
    }

    void broadcasts() {
        COMPARE_TEXT(toString(broadcastShapes({m_batch, 1, 4}, {m_seq, 1})), "[batch,seq,4]");
        VERIFY_ERROR(broadcastShapes({2, 3}, {4}), "[2,3] and [4] do not broadcast");
        QVERIFY(broadcast(min(m_seq, 512), m_seq) == m_seq);
        const Dim both = broadcast(m_seq, m_batch);
        QVERIFY(broadcast(both, m_batch) == both);
        const auto at = [&](int64_t batch, int64_t seq) {
            return both.substituted([&](const std::string& name) { return Dim(name == "seq" ? seq : batch); }).value();
        };
        QCOMPARE(at(1, 0), 0);
        QCOMPARE(at(0, 1), 0);
        QCOMPARE(at(5, 1), 5);
    }

    void namesAreOnlyLabels() {
        QVERIFY(Dim::symbol("seq+1") != m_seq + 1);
        QVERIFY(!isEqual(Dim::symbol("1"), 1).has_value());
        COMPARE_TEXT(toString(Dim::symbol("seq + 1") * 2), "2*\"seq + 1\"");
        COMPARE_TEXT(Dim::symbol("seq + 1").name().value_or(""), "seq + 1");
        QVERIFY(!(m_seq + 1).name());
    }

    /// Simplifying never changes a value, and bounds and comparisons hold for every value of the symbols.
    void agreesWithArithmetic() {
        std::mt19937 random(1);
        for (int trial = 0; trial < 400; ++trial) {
            const int64_t batch = random() % 9;
            const int64_t seq = random() % 3 == 0 ? 0 : random() % 50;
            std::vector<std::pair<Dim, Dim>> pool{{m_batch, batch}, {m_seq, seq}, {2, 2}, {3, 3}, {-4, -4}};
            for (int step = 0; step < 5; ++step) {
                const auto [a, x] = pool[random() % pool.size()];
                const auto [b, y] = pool[random() % pool.size()];
                using Operation = Dim (*)(const Dim&, const Dim&);
                const std::array<Operation, 6> operations{[](const Dim& p, const Dim& q) { return p + q; },
                                                          [](const Dim& p, const Dim& q) { return p - q; },
                                                          [](const Dim& p, const Dim& q) { return p * q; },
                                                          min,
                                                          max,
                                                          [](const Dim& p, const Dim& q) { return p / q; }};
                const Operation operation = operations[random() % (y == 0 ? 5 : 6)];
                const auto [symbolic, number] = pool.emplace_back(operation(a, b), operation(x, y));
                const Dim evaluated =
                    symbolic.substituted([&](const std::string& name) { return Dim(name == "seq" ? seq : batch); });
                QVERIFY2(evaluated == number, toString(symbolic).c_str());
                QVERIFY(symbolic.bound().value_or(INT64_MAX) >= number.value());
                QVERIFY(symbolic.lowest().value_or(INT64_MIN) <= number.value());
                QCOMPARE(isLess(a, b).value_or(x.value() < y.value()), x.value() < y.value());
            }
        }
    }
};

KERF_SUITE(DimTest);
#include "dim_test.moc"
