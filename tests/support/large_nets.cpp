#include "tests/support/large_nets.h"

#include <random>

#include "tests/support/nets.h"

namespace kerf::test {
namespace {

constexpr std::string_view unaryTypes[] = {"Relu", "Tanh", "Sigmoid", "Neg", "Softplus", "HardSigmoid"};
constexpr std::string_view binaryTypes[] = {"Add", "Mul", "Sub"};

std::string chain(int ops, std::mt19937& random) {
    std::string text;
    for (int i = 1; i <= ops; ++i) text += fmt::format("v{} = {}(v{})\n", i, unaryTypes[random() % 6], i - 1);
    return text + fmt::format("output v{}", ops);
}

std::string fan(int ops, std::mt19937& random) {
    std::string text;
    std::string all;
    for (int i = 1; i < ops; ++i) {
        text += fmt::format("v{} = {}(v0)\n", i, unaryTypes[random() % 6]);
        all += fmt::format("{}v{}", i > 1 ? "," : "", i);
    }
    return text + "y = Concat<axis=0>(" + all + "); output y";
}

std::string transformer(int ops) {
    constexpr std::string_view layer =
        "l{1}/q = MatMul(v{0}, w); l{1}/k = MatMul(v{0}, w); l{1}/v = MatMul(v{0}, w); l{1}/kt = Transpose(l{1}/k)\n"
        "l{1}/scores = MatMul(l{1}/q, l{1}/kt); l{1}/masked = Add(l{1}/scores, mask); l{1}/p = Softmax(l{1}/masked)\n"
        "l{1}/mixed = MatMul(l{1}/p, l{1}/v); l{1}/out = MatMul(l{1}/mixed, w); l{1}/sum = Add(l{1}/out, v{0})\n"
        "l{1}/norm = LayerNormalization(l{1}/sum, g); l{1}/up = MatMul(l{1}/norm, w); l{1}/act = Relu(l{1}/up)\n"
        "l{1}/down = MatMul(l{1}/act, w); l{1}/end = Add(l{1}/down, l{1}/norm); v{1} = LayerNormalization(l{1}/end, "
        "g)\n";
    const int layers = ops / 16;
    std::string text = "input mask float32[4,4]; weight w float32[8,8]; weight g float32[8]\n";
    for (int i = 1; i <= layers; ++i) text += fmt::format(layer, i - 1, i);
    return text + fmt::format("output v{}", layers);
}

std::string randomDag(int ops, int reach, std::mt19937& random) {
    std::string text;
    for (int i = 1; i <= ops; ++i) {
        const auto earlier = [&] { return i - 1 - int(random() % std::min(i, reach)); };
        const int first = earlier();
        const int second = earlier();
        const auto type = random() % 9;
        text += type < 3 ? fmt::format("v{} = {}(v{})\n", i, unaryTypes[type], first)
                         : fmt::format("v{} = {}(v{}, v{})\n", i, binaryTypes[type % 3], first, second);
    }
    return text + fmt::format("output v{}", ops);
}

}  // namespace

Model largeNet(std::string_view kind, int ops) {
    require(std::ranges::count(largeNetKinds, kind) > 0, "there is no kind of net \"{}\"", kind);
    std::mt19937 random(1);
    const std::string body = kind == "chain"         ? chain(ops, random)
                             : kind == "fan"         ? fan(ops, random)
                             : kind == "transformer" ? transformer(ops)
                                                     : randomDag(ops, kind == "random" ? ops : 40, random);
    return parseNet("input v0 float32[4,8]\n" + body);
}

}  // namespace kerf::test
