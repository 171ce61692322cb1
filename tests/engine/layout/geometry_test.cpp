#include <QRegularExpression>

#include "engine/api/model_io.h"
#include "engine/layout/drawing/picture_files.h"
#include "engine/layout/geometry/layout.h"
#include "tests/support/cuts.h"
#include "tests/support/large_nets.h"
#include "tests/support/nets.h"
#include "tests/support/pictures.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::layout;
using namespace kerf::test;

namespace {

/// Runs dot through a script that logs each graph.
struct CountingGraphviz {
    ScratchFolder folder;
    Graphviz graphviz{folder / "dot"};

    CountingGraphviz() {
        writeFile(folder / "dot", "#!/bin/sh\ntee -a \"$0.log\" | dot \"$@\"\n");
        permissions(folder / "dot", std::filesystem::perms::owner_all);
    }
    int graphsRun() const { return int(QByteArray::fromStdString(readFile(folder / "dot.log")).count("digraph")); }
};

void checkNestedNets(const ShownNet& net, Graphviz& graphviz) {
    for (int node = 0; node < net.graph().nodes.size(); ++node) {
        for (const Attribute& attribute : net.graph().nodes[node].attributes) {
            if (!attribute.as<GraphPtr>()) continue;
            const auto nested = std::make_shared<const ShownNet>(net, NodeId(node), *attribute.as<GraphPtr>());
            COMPARE_TEXT(flawIn(*layOut(nested, {}, graphviz)), "");
            checkNestedNets(*nested, graphviz);
        }
    }
}

/// Every op type whose name starts in the first half of the alphabet stays on the CPU.
Cut raggedCutOf(const Model& model) {
    std::set<std::string> types;
    for (const Node& node : model.graph->nodes) {
        if (node.type < "N") types.insert(node.type);
    }
    return partitionOf(model, planFor("any", fmt::format("{}", fmt::join(types, ",")))).cut;
}

void checkEveryView(const Model& model, Graphviz& graphviz) {
    const ShownNetPtr net = shownNet(model);
    const Cut cut = raggedCutOf(model);
    for (const Direction direction : {Direction::TopDown, Direction::LeftToRight}) {
        // Large nets take most of the time, and turning them tests nothing new.
        if (direction == Direction::LeftToRight && net->drawnNodes().size() > 1000) continue;
        const PicturePtr picture = layOut(net, {direction}, graphviz);
        COMPARE_TEXT(flawIn(*picture), "");
        COMPARE_TEXT(flawInGroups(*picture, cut), "");
    }
    for (const Collapse collapse : {Collapse::Scopes, Collapse::Groups, Collapse::Blocks}) {
        COMPARE_TEXT(flawIn(*layOut(net, collapsed(*net, collapse, &cut), graphviz)), "");
    }
    checkNestedNets(*net, graphviz);
}

int detachedLinksIn(const Picture& picture) { return int(std::ranges::count(picture.links, true, &Link::detached)); }

std::string chainWithShortcut(int length) {
    std::string text = "input x float32[4]; v = Relu(x)\n";
    for (int i = 0; i < length; ++i) text += "v = Tanh(v)\n";
    return text + "y = Add(v, x); output y";
}

}  // namespace

class GeometryTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void corpusNetsHaveNoFlaw_data() {
        SKIP_WITHOUT_SHARED();
        QTest::addColumn<QString>("path");
        const Path corpus = sharedFolder() / "corpus";
        std::set<Path> nets;
        for (const auto& entry : std::filesystem::recursive_directory_iterator(corpus)) {
            const std::string name = entry.path().filename();
            const bool isNet =
                QString::fromStdString(name).contains(QRegularExpression(R"(\.(onnx|pb|pbtxt|prototxt|model)$)"));
            if (isNet && name.find("init") == std::string::npos && entry.file_size() > 0) nets.insert(entry.path());
        }
        for (const Path& net : nets) QTest::newRow(net.lexically_relative(corpus).c_str()) << QString(net.c_str());
    }
    void corpusNetsHaveNoFlaw() {
        QFETCH(QString, path);
        checkEveryView(loadModel(path.toStdString()), m_graphviz);
    }

    void generatedNetsHaveNoFlaw_data() {
        QTest::addColumn<int>("kind");
        for (int kind = 0; kind < largeNetKinds.size(); ++kind)
            QTest::newRow(std::string(largeNetKinds[kind]).c_str()) << kind;
    }
    void generatedNetsHaveNoFlaw() {
        QFETCH(int, kind);
        checkEveryView(largeNet(largeNetKinds[kind], 1200), m_graphviz);
    }

    void randomNetsHaveNoFlaw() {
        std::mt19937 random(7);
        for (int round = 0; round < 12; ++round) checkEveryView(randomNet(random, 5 + 6 * round, true), m_graphviz);
    }

    void oddNetsHaveNoFlaw_data() {
        QTest::addColumn<QString>("text");
        QTest::newRow("empty") << "";
        QTest::newRow("input is the output") << "input x float32[1]; output x";
        QTest::newRow("weight is the output") << "weight w float32[1]; output w";
        QTest::newRow("unread input") << "input x; input z; y = Relu(x); output y";
        QTest::newRow("value read twice") << "input x float32[1]; y = Mul(x, x); output y, y";
        QTest::newRow("no outputs") << "input x float32[1]; = Print(x)";
        QTest::newRow("many outputs")
            << "input x float32[8]; a,b,c,d,e,f,g,h = Split(x); y = Sum(h,g,f,e,d,c,b,a); output y, c";
    }
    void oddNetsHaveNoFlaw() {
        QFETCH(QString, text);
        checkEveryView(parseNet(text.toStdString()), m_graphviz);
    }

    void givesTheSamePictureEachTime() {
        const auto draw = [] {
            const PicturePtr picture = pictureOf(shownNet(largeNet("tangle", 600)));
            return svgOf(*picture, styleOf(*picture, {}));
        };
        QVERIFY(draw() == draw());
    }

    void keepsLinesStraightAcrossSeams() {
        // Two strands with rungs between them: no rank is a single card, so every seam cuts through both.
        std::string text = "input a float32[4]; input b float32[4]\n";
        for (int i = 0; i < 300; ++i) text += "c = Add(a, b); b = Tanh(b); a = Relu(c); b = Neg(b)\n";
        CountingGraphviz dot;
        Graphviz& graphviz = dot.graphviz;
        const PicturePtr picture = layOut(shownNet(parseNet(text)), {}, graphviz);
        std::set<double> centers;
        for (const Card& card : picture->cards) {
            if (card.holdsOps()) centers.insert(card.rect.center().x);
        }
        QVERIFY(dot.graphsRun() >= 2);
        QCOMPARE(centers.size(), 2);
    }

    void keepsDataOnTheSpineAndShapesAside() {
        const PicturePtr picture = pictureOf(shownNet(
            parseNet("input x float32[n,4]; a = Relu(x); s = Shape(a); t = Abs(s); b = Reshape(a, t); y = Neg(b)")));
        const auto centerOf = [&](int node) { return picture->cards[picture->cardOf[node]].rect.center().x; };
        QCOMPARE(centerOf(0), centerOf(3));
        QVERIFY(centerOf(1) != centerOf(0));
    }

    void detachesOnlyVeryLongEdges() {
        QCOMPARE(detachedLinksIn(*pictureOf(shownNet(parseNet(chainWithShortcut(40))))), 0);
        const PicturePtr picture = pictureOf(shownNet(parseNet(chainWithShortcut(100))));
        QCOMPARE(detachedLinksIn(*picture), 1);
        const Link& link = *std::ranges::find(picture->links, true, &Link::detached);
        COMPARE_TEXT(picture->cards[link.outConnector].title, "x");
        COMPARE_TEXT(picture->cards[link.inConnector].title, "x");
    }

    void laysOutOnlyTheBandsThatChanged() {
        std::string text = "input x float32[4]\n";
        for (const char* type : {"Relu", "HardSigmoid", "ThresholdedRelu", "MeanVarianceNormalization"}) {
            text += fmt::format("a = {}(x); b = Neg(x); x = Add(a, b)\n", type);
        }
        CountingGraphviz dot;
        Graphviz& graphviz = dot.graphviz;
        layOut(shownNet(parseNet(text + text + text)), {}, graphviz);
        const int distinct = dot.graphsRun();
        QVERIFY(distinct >= 4 && distinct <= 5);
        layOut(shownNet(parseNet(text + "a = Relu(x); b = Neg(x); c = Abs(x); x = Sum(a, b, c)\n" + text)), {},
               graphviz);
        QCOMPARE(dot.graphsRun(), distinct + 1);
    }

    void saysWhenDotIsMissingOrBroken() {
        const ShownNetPtr net = shownNet(largeNet("transformer", 16));
        Graphviz missing("no-such-dot");
        VERIFY_ERROR(layOut(net, {}, missing), "package graphviz");
        Graphviz broken("false");
        VERIFY_ERROR(layOut(net, {}, broken), "ended without laying out");

        const ScratchFolder folder;
        writeFile(folder / "dot", "#!/bin/sh\necho 'no plugins' >&2\n");
        permissions(folder / "dot", std::filesystem::perms::owner_all);
        Graphviz complaining(folder / "dot");
        VERIFY_ERROR(layOut(net, {}, complaining), "It said: no plugins");
    }

    void placesWhatDotLeavesUnanswered() {
        const ScratchFolder folder;
        writeFile(folder / "dot", "#!/bin/sh\ndot \"$@\" | sed /^stop/q\n");
        permissions(folder / "dot", std::filesystem::perms::owner_all);
        Graphviz givingUp(folder / "dot");
        COMPARE_TEXT(flawIn(*layOut(shownNet(largeNet("tangle", 1500)), {}, givingUp)), "");
    }

    void stopsADotThatHangs() {
        const ScratchFolder folder;
        writeFile(folder / "dot", "#!/bin/sh\nexec sleep 600\n");
        permissions(folder / "dot", std::filesystem::perms::owner_all);
        Graphviz hanging(folder / "dot");
        std::stop_source stop;
        const Progress progress{stop.get_token(), [&](std::string_view, double) { stop.request_stop(); }};
        QVERIFY_THROWS_EXCEPTION(Cancelled, layOut(shownNet(largeNet("transformer", 16)), {}, hanging, progress));
    }

private:
    Graphviz m_graphviz;
};

KERF_SUITE(GeometryTest);
#include "geometry_test.moc"
