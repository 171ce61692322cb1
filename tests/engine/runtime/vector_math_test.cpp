#include "engine/ir/ops/kernels/vector_math.h"

#include <bit>
#include <cfloat>

#include "engine/ir/ops/kernels/chain.h"
#include "tests/support/suite.h"

using namespace kerf;

namespace {

/// Floats of every exponent and sign, and those at which an approximation ends.
std::vector<float> arguments() {
    std::vector<float> values;
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 16411) values.push_back(std::bit_cast<float>(uint32_t(bits)));
    for (const float edge : {0.F, FLT_MIN, 0.625F, 1.F, 4.F, 10.F, 87.F, 88.7F, 89.F, 104.F, FLT_MAX, INFINITY, NAN})
        values.insert(values.end(), {edge, -edge});
    return values;
}

bool isWithinFourLastPlaces(float actual, double exact) {
    const auto rounded = float(exact);
    if (std::isnan(exact)) return std::isnan(actual);
    if (std::isinf(rounded)) return actual == rounded;
    const double lastPlace = std::ldexp(1.0, std::ilogb(std::max(std::abs(rounded), FLT_MIN)) - 23);
    return std::signbit(actual) == std::signbit(exact) && std::abs(actual - exact) <= 4 * lastPlace;
}

void addFunctions() {
    QTest::addColumn<Fn>("fn");
    for (const Fn fn : {Fn::Exp, Fn::Log, Fn::Log1p, Fn::Tanh, Fn::Erf, Fn::Sigmoid, Fn::Softplus})
        QTest::newRow(std::string(toString(fn)).c_str()) << fn;
}

}  // namespace

class VectorMathTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void agreesWithDoubles_data() { addFunctions(); }
    void agreesWithDoubles() {
        QFETCH(Fn, fn);
        const std::vector<float> x = arguments();
        std::vector<float> actual(x.size());
        QVERIFY(applyVectorMath(fn, x.data(), x.data(), actual.data(), std::ssize(x)));
        std::vector<double> exact(x.begin(), x.end());
        applyInPlace(fn, exact.data(), std::ssize(x));
        for (size_t i = 0; i < x.size(); ++i) {
            if (fn == Fn::Sigmoid && std::isinf(std::exp(-x[i]))) exact[i] = 0;  // Instead of a subnormal number.
            if (!isWithinFourLastPlaces(actual[i], exact[i]))
                QFAIL(fmt::format("{} gives {} instead of {}", x[i], actual[i], exact[i]).c_str());
        }
    }

    void givesTheSameAtEveryLength_data() { addFunctions(); }
    void givesTheSameAtEveryLength() {
        QFETCH(Fn, fn);
        std::vector<float> x(40);
        for (size_t i = 0; i < x.size(); ++i) x[i] = i == 20 ? INFINITY : 0.17F * float(i + 1);
        std::vector<float> whole = x;
        applyInPlace(fn, whole.data(), std::ssize(x));
        for (int64_t count = 0; count < std::ssize(x); ++count) {
            std::vector<float> actual = x, expected = x;
            applyInPlace(fn, actual.data(), count);
            std::copy_n(whole.begin(), count, expected.begin());
            QVERIFY(actual == expected);
        }
    }
};

KERF_SUITE(VectorMathTest);
#include "vector_math_test.moc"
