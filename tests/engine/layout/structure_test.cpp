#include "engine/layout/geometry/cards.h"
#include "engine/layout/structure/search.h"
#include "tests/support/cuts.h"
#include "tests/support/large_nets.h"
#include "tests/support/nets.h"
#include "tests/support/pictures.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::layout;
using namespace kerf::test;

namespace {

constexpr std::string_view branchingNet = R"(
    input x float32[1,3,8,8]; weight stem_w float32[4,3,3,3]
    stem = Conv<kernel_shape=[3 3] strides=[2 2]>(x, stem_w)
    left = Tanh(stem); leftEnd = Relu(left)
    right = MaxPool<kernel_shape=[1 1]>(stem); rightEnd = Sigmoid(right)
    sum = Add(leftEnd, rightEnd); y = Flatten(sum)
    output y)";

std::string namesOf(const ShownNet& net, const std::vector<NodeId>& nodes) {
    std::vector<std::string> names;
    for (const NodeId node : nodes) names.push_back(net.graph().label(node));
    return fmt::format("{}", fmt::join(names, " "));
}

/// "Conv 3×3 /2 [W 4×3×3×3], Relu"
std::string cardsText(const Picture& picture) {
    std::vector<std::string> cards;
    for (const Card& card : picture.cards) {
        if (!card.holdsOps()) continue;
        std::string& text = cards.emplace_back(card.title);
        if (card.role == Card::Role::Fold) continue;
        if (!card.detail.empty()) text += ' ' + card.detail;
        for (const Row& row : card.rows) text += fmt::format(" [{} {}]", row.label, row.text);
    }
    return fmt::format("{}", fmt::join(cards, ", "));
}

std::string repeated(std::string_view text, int times) {
    std::string result;
    for (int i = 0; i < times; ++i) result += fmt::format(fmt::runtime(text), i) + '\n';
    return result;
}

}  // namespace

class StructureTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void foldsParametersIntoCards_data() {
        QTest::addColumn<QString>("text");
        QTest::addColumn<QString>("cards");
        QTest::newRow("weight")
            << "input x float32[1,3,8,8]; weight w float32[4,3,3,3]; y = Conv<kernel_shape=[3 3] strides=[2 2]>(x, w)"
            << "Conv 3×3 /2 [W 4×3×3×3]";
        QTest::newRow("small constant") << "input x float32[2,3]; weight s int64[2] 3 -1; y = Reshape(x, s)"
                                        << "Reshape [shape = [3, -1]]";
        QTest::newRow("rearranged weight")
            << "input x float32[2,3]; weight w float32[5,3]; t = Transpose(w); y = MatMul(x, t)" << "MatMul [B 3×5]";
        QTest::newRow("arithmetic on weights shows")
            << "input x float32[3]; weight w float32[3]; t = Exp(w); y = Add(x, t)" << "Exp [X 3], Add";
        QTest::newRow("constant output shows")
            << "weight w float32[5,3]; t = Transpose(w); y = Neg(t); output t" << "Transpose [data 5×3], Neg";
        QTest::newRow("unknown op") << "input x; weight w float32[7]; y = Mystery(x, w)" << "Mystery [w 7]";
    }
    void foldsParametersIntoCards() {
        QFETCH(QString, text);
        QFETCH(QString, cards);
        COMPARE_TEXT(cardsText(*pictureOf(shownNet(parseNet(text.toStdString())))), cards.toStdString());
    }

    void labelsEdgesWithShapes() {
        const PicturePtr picture =
            pictureOf(shownNet(parseNet("input x float32[n,3]; i = ArgMax<axis=1>(x); y = Mystery(i); output y")));
        std::vector<std::string> labels;
        for (const Wire& wire : picture->wires) labels.push_back(wire.label);
        COMPARE_TEXT(fmt::format("{}", fmt::join(labels, " ")), "n×3 int64[n×1] ?");
    }

    void longNamesOfDimsKeepTheirEndsAndArithmetic() {
        const Dim batch = Dim::symbol("p2o.DynamicDimension.0");
        const Dim width = Dim::symbol("p2o.DynamicDimension.1");
        const std::string label = shapeLabel({DType::Float32, {batch, 16, Dim::symbol("height"), width + 1}});
        QVERIFY2(label.find("n.0×16×height×(p2o") != std::string::npos, label.c_str());
        QVERIFY2(label.ends_with("n.1+1)") && label.find("Dimension") == std::string::npos, label.c_str());
    }

    void findsRepeatedBlocks_data() {
        QTest::addColumn<QString>("text");
        QTest::addColumn<QString>("cards");
        const auto row = [](const char* name, const std::string& body, const char* cards) {
            QTest::newRow(name) << QString::fromStdString("input x float32[4]\n" + body) << cards;
        };
        const std::string residual = "a = Tanh(x); a = Neg(a); a = Add(a, x); x = Relu(a)";
        row("unnamed", "x = Abs(x)\n" + repeated(residual, 12) + "x = Exp(x)", "Abs, Block  ×12, Exp");
        row("a block ends where least passes",
            "a = Abs(x); a = Add(a, x); x = Relu(a)\n" + repeated(residual, 3) + "a = Tanh(x); x = Neg(a)",
            "Abs, Add, Relu, Block  ×3, Tanh, Neg");
        row("named",
            repeated("net/unit_{0}/a = Tanh(x); net/unit_{0}/b = Neg(net/unit_{0}/a); net/unit_{0}/c = Add(x, "
                     "net/unit_{0}/b)\n"
                     "net/unit_{0}/d = Abs(net/unit_{0}/c); net/unit_{0}/e = Exp(net/unit_{0}/d); net/unit_{0}/f = "
                     "Sin(net/unit_{0}/e)\n"
                     "net/unit_{0}/g = Cos(net/unit_{0}/f); x = Relu(net/unit_{0}/g)",
                     5),
            "unit  ×5");
        row("same types wired otherwise", repeated(residual, 1) + "a = Tanh(x); b = Neg(x); a = Add(a, b); x = Relu(a)",
            "Tanh, Neg, Add, Relu, Tanh, Neg, Add, Relu");
        row("interleaved in the file",
            repeated("s{0} = Sin(x)", 5) + repeated("c{0} = Cos(s{0})", 5) +
                repeated("x = Add(x, c{0}); x = Tanh(x)", 5),
            "Block  ×5");
        row("one op", repeated("x = Relu(x)", 20), "Relu  ×20");
    }
    void findsRepeatedBlocks() {
        QFETCH(QString, text);
        QFETCH(QString, cards);
        const ShownNetPtr net = shownNet(parseNet(text.toStdString()));
        COMPARE_TEXT(cardsText(*pictureOf(net, collapsed(*net, Collapse::Blocks))), cards.toStdString());
    }

    void foldsScopesThatFeedEachOther() {
        const ShownNetPtr net =
            shownNet(parseNet("input x float32[4]; m/a/1 = Relu(x); m/b/1 = Neg(m/a/1); m/b/2 = Abs(m/b/1)\n"
                              "m/a/2 = Tanh(m/b/2); m/lone/1 = Exp(m/a/2); output m/lone/1"));
        const PicturePtr picture = pictureOf(net, collapsed(*net, Collapse::Scopes));
        COMPARE_TEXT(cardsText(*picture), "m/a, m/b, Exp");
        COMPARE_TEXT(flawIn(*picture), "");
    }

    void foldsGroups() {
        const Model model = parseNet(branchingNet);
        const Cut cut = partitionOf(model, planFor("any", "Add")).cut;
        const ShownNetPtr net = shownNet(model);
        COMPARE_TEXT(cardsText(*pictureOf(net, collapsed(*net, Collapse::Groups, &cut))),
                     "Group 0 · any, Group 1 · cpu, Group 2 · any");
    }

    void givesAHugeNetAnOverview() {
        for (const std::string_view kind : largeNetKinds) {
            const ShownNetPtr net = shownNet(largeNet(kind, 5000));
            QVERIFY(startsCollapsed(*net, Collapse::Automatic));
            QVERIFY2(pictureOf(net, collapsed(*net, Collapse::Automatic))->cards.size() < 60,
                     std::string(kind).c_str());
        }
    }

    void searches_data() {
        QTest::addColumn<QString>("query");
        QTest::addColumn<QString>("found");
        QTest::newRow("type, any case") << " maxPOOL " << "right";
        QTest::newRow("name") << "end" << "leftEnd rightEnd";
        QTest::newRow("every word") << "end relu" << "leftEnd";
        QTest::newRow("weight") << "stem_w" << "stem";
        QTest::newRow("attribute") << "strides=2,2" << "stem";
        QTest::newRow("shape") << "1x36" << "y";
        QTest::newRow("shape as drawn") << "1×36" << "y";
        QTest::newRow("shape as printed") << "[1,36]" << "y";
        QTest::newRow("one field") << "type:s" << "rightEnd";
        QTest::newRow("chain") << "Conv > * > Relu" << "stem left leftEnd";
        QTest::newRow("wildcard in a type") << "*pool>sig*" << "right rightEnd";
        QTest::newRow("chain that breaks") << "Conv > Relu" << "";
        QTest::newRow("chain being typed") << "Conv >" << "stem";
        QTest::newRow("nothing") << "  " << "";
    }
    void searches() {
        QFETCH(QString, query);
        QFETCH(QString, found);
        const ShownNetPtr net = shownNet(parseNet(branchingNet));
        COMPARE_TEXT(namesOf(*net, SearchIndex(net).find(query.toStdString()).nodes), found.toStdString());
    }

    void traces() {
        const ShownNetPtr net = shownNet(parseNet(branchingNet));
        const auto ops = [](std::initializer_list<int> positions) {
            std::vector<NodeId> nodes;
            for (const int position : positions) nodes.push_back(NodeId(position));
            return nodes;
        };
        COMPARE_TEXT(namesOf(*net, upstreamOf(*net, ops({2}))), "stem left leftEnd");
        COMPARE_TEXT(namesOf(*net, downstreamOf(*net, ops({3}))), "right rightEnd sum y");
        COMPARE_TEXT(namesOf(*net, pathsBetween(*net, ops({1, 6}))), "left leftEnd sum y");
        COMPARE_TEXT(namesOf(*net, pathsBetween(*net, ops({1, 4}))), "");
        const std::vector<NodeId> near = neighbourhoodOf(*net, ops({2}), 1);
        COMPARE_TEXT(namesOf(*net, near), "left leftEnd sum");

        const PicturePtr picture = pictureOf(net, {.only = near});
        COMPARE_TEXT(flawIn(*picture), "");
        QCOMPARE(std::ranges::count(picture->cards, Card::Role::Outside, &Card::role), 3);
    }
};

KERF_SUITE(StructureTest);
#include "structure_test.moc"
