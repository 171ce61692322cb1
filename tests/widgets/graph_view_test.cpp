#include "widgets/canvas/graph_view.h"

#include <QAbstractItemModelTester>
#include <QSignalSpy>
#include <QtWidgets>

#include "engine/api/model_io.h"
#include "tests/support/cuts.h"
#include "tests/support/large_nets.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"
#include "tests/widgets/user.h"
#include "widgets/canvas/canvas.h"
#include "widgets/canvas/outline_tree.h"
#include "widgets/common/strings.h"

using namespace kerf;
using namespace kerf::test;

namespace {

constexpr std::string_view diamond = R"(
    input x float32[2,8]; weight w float32[8,4]
    a = MatMul(x, w); left = Tanh(a); right = Sigmoid(a); sum = Add(left, right); y = Relu(sum); output y)";

/// A GraphView in a window of its own, worked with mouse and keys.
struct Viewer {
    explicit Viewer(const Model& model, Collapse collapse = Collapse::Automatic) {
        view.resize(900, 700);
        view.setCollapse(collapse);
        view.show();
        view.activateWindow();
        view.setFocus();
        require(QTest::qWaitForWindowActive(&view), "the view has no focus");
        open(model);
    }

    void open(const Model& model) {
        view.setNet(model.graph, inferShapes(model.graph));
        settle();
    }
    void settle() {
        require(QTest::qWaitFor([this] { return !view.isLayingOut(); }, 60'000), "the layout does not end");
    }
    void press(const QKeySequence& keys) {
        QTest::keySequence(QApplication::focusWidget(), keys);
        settle();
    }
    void click(QPoint position, Qt::KeyboardModifiers modifiers = {}) {
        QTest::mouseClick(&canvas, Qt::LeftButton, modifiers, position);
        settle();
    }
    void clickOn(const layout::Rect& rect) { click(canvas.toWidget(rect.center()).toPoint()); }
    void drag(QPoint from, QPoint to, Qt::KeyboardModifiers modifiers = {}) {
        QTest::mousePress(&canvas, Qt::LeftButton, modifiers, from);
        QTest::mouseMove(&canvas, to);
        QTest::mouseRelease(&canvas, Qt::LeftButton, modifiers, to);
    }
    void wheel(QPoint position, int angle, Qt::KeyboardModifiers modifiers = {}) {
        QWheelEvent event(position, position, {}, {0, angle}, {}, modifiers, Qt::NoScrollPhase, false);
        QApplication::sendEvent(&canvas, &event);
    }
    void exportTo(const Path& path, bool selectionOnly = false) const { view.pictureWriter(path, selectionOnly)({}); }

    NodeId op(std::string_view output) const {
        return view.shownGraph()->values[view.shownGraph()->findValue(output)].producer;
    }
    QRect rectOf(std::string_view output) const { return view.rectOf(op(output)); }
    QPoint titleOf(std::string_view output) const { return {rectOf(output).center().x(), rectOf(output).top() + 4}; }
    bool shows(std::string_view output) const { return view.rect().contains(rectOf(output)); }
    const layout::Picture& picture() const { return *canvas.picture(); }
    int cardsWithOps() const { return int(std::ranges::count_if(picture().cards, &layout::Card::holdsOps)); }
    template <class Widget = QWidget>
    Widget& find(const QString& name) const {
        const QList<Widget*> widgets = view.findChildren<Widget*>();
        return **std::ranges::find(widgets, name, &QWidget::accessibleName);
    }

    std::string namesOf(const std::vector<NodeId>& nodes) const {
        std::string names;
        for (const NodeId node : nodes) names += (names.empty() ? "" : " ") + view.shownGraph()->label(node);
        return names;
    }
    std::string selected() const { return namesOf(view.shownSelection()); }
    std::string lit() const {
        std::vector<NodeId> nodes;
        for (int card = 0; card < canvas.emphasis().lit.size(); ++card) {
            if (canvas.emphasis().lit[card] && picture().cards[card].holdsOps())
                nodes.push_back(picture().cards[card].node);
        }
        return namesOf(nodes);
    }

    GraphView view;
    Canvas& canvas = *view.findChild<Canvas*>();
};

Model netWithBranch() {
    Graph branch = *parseNet("input x float32[4]; inner = Neg(x); output inner").graph;
    std::swap(branch.inputs, branch.captures);
    Graph graph = *parseNet("input x float32[4]; input c bool[]; y = If(c); output y").graph;
    graph.nodes[0].captures = {graph.findValue("x")};
    for (const char* name : {"then_branch", "else_branch"})
        graph.nodes[0].attributes.push_back({name, std::make_shared<const Graph>(branch)});
    return {.graph = std::make_shared<const Graph>(graph)};
}

}  // namespace

class GraphViewTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void clicksSelectOpsEdgesAndWeights() {
        Viewer user(parseNet(diamond));
        const QSignalSpy selections(&user.view, &GraphView::selectionChanged);
        std::string values;
        connect(&user.view, &GraphView::valueClicked,
                [&](ValueId value) { values += user.view.shownGraph()->values[value].name + ' '; });

        user.click(user.titleOf("left"));
        user.click(user.titleOf("y"), Qt::ControlModifier);
        COMPARE_TEXT(user.selected(), "left y");
        user.click(user.titleOf("left"), Qt::ControlModifier);
        COMPARE_TEXT(user.selected(), "y");
        user.click(user.titleOf("y") - QPoint(0, 16));
        user.click(user.rectOf("a").bottomLeft() + QPoint(12, -10));
        COMPARE_TEXT(values, "sum w ");
        COMPARE_TEXT(user.selected(), "");

        const QRect both = user.rectOf("left") | user.rectOf("right");
        user.drag(both.topLeft() - QPoint(9, 9), both.bottomRight(), Qt::ShiftModifier);
        COMPARE_TEXT(user.selected(), "left right");
        user.click({400, 3});
        COMPARE_TEXT(user.selected(), "");
        user.view.setSelection({user.op("a")});
        QCOMPARE(selections.size(), 5);
    }

    void rightClickSelectsBeforeTheMenu() {
        Viewer user(parseNet(diamond));
        std::string selected;
        connect(&user.view, &GraphView::contextMenuRequested, [&] { selected = user.selected(); });
        QContextMenuEvent event(QContextMenuEvent::Mouse, user.titleOf("sum"), user.titleOf("sum"));
        QApplication::sendEvent(&user.canvas, &event);
        COMPARE_TEXT(selected, "sum");
    }

    void keysWalkAndTrace() {
        Viewer user(parseNet(diamond));
        user.press(Qt::Key_Down);
        COMPARE_TEXT(user.selected(), "a");
        user.press(Qt::Key_Down);
        const std::string first = user.selected();
        const std::string second = first == "left" ? "right" : "left";
        user.press(user.rectOf(second).x() > user.rectOf(first).x() ? Qt::Key_Right : Qt::Key_Left);
        COMPARE_TEXT(user.selected(), second);
        user.press(Qt::Key_U);
        COMPARE_TEXT(user.lit(), "a " + second);
        user.press(Qt::Key_D);
        COMPARE_TEXT(user.lit(), second + " sum y");
        user.press(Qt::SHIFT | Qt::Key_Down);
        user.press(Qt::Key_P);
        COMPARE_TEXT(user.lit(), second + " sum");
        user.press(Qt::Key_Escape);
        COMPARE_TEXT(user.lit() + '|' + user.selected(), '|' + second + " sum");
    }

    void pansAndZooms() {
        Viewer user(largeNet("transformer", 160));
        const QPoint before = user.titleOf("l1/kt");
        user.drag({50, 400}, {80, 330});
        QCOMPARE(user.titleOf("l1/kt"), before + QPoint(30, -70));
        user.wheel({50, 50}, -120);
        QTRY_COMPARE(user.titleOf("l1/kt"), before + QPoint(30, -190));

        const QPoint fixed = user.rectOf("l1/p").center();
        user.wheel(fixed, 240, Qt::ControlModifier);
        QTRY_COMPARE(user.canvas.camera().zoom, 1.25 * 1.25);
        QVERIFY((user.rectOf("l1/p").center() - fixed).manhattanLength() <= 3);

        QWidget& minimap = user.find("Minimap");
        QTest::mouseClick(&minimap, Qt::LeftButton, {}, {minimap.width() / 2, minimap.height() - 12});
        QVERIFY(user.shows("v10"));
        user.press(Qt::CTRL | Qt::Key_9);
        QTRY_VERIFY(user.shows("v10") && user.shows("l1/q") && minimap.isHidden());
    }

    void scrolledFramesEqualFreshOnes() {
        const Model model = largeNet("transformer", 160);
        Viewer user(model);
        user.view.setCut(std::make_shared<Cut>(partitionOf(model, planFor("any", "Softmax")).cut));
        for (int step = 0; step < 12; ++step) {
            user.canvas.panBy({7, 53}, Canvas::Motion::Jump);
            user.canvas.repaint();
        }
        const QImage scrolled = user.canvas.grab().toImage();
        user.canvas.setEmphasis({});
        const QImage fresh = user.canvas.grab().toImage();
        int worst = 0;
        for (qsizetype i = 0; i < fresh.sizeInBytes(); ++i)
            worst = std::max(worst, std::abs(fresh.bits()[i] - scrolled.bits()[i]));
        QVERIFY2(worst < 48, std::to_string(worst).c_str());
    }

    void recolorsWithoutLayingOut() {
        const Model model = parseNet(diamond);
        Viewer user(model);
        const QSignalSpy layouts(&user.view, &GraphView::layoutStarted);
        const auto colorAt = [&](QPoint point) { return user.view.grab().toImage().pixelColor(point); };
        const QPoint beside = user.rectOf("y").center() - QPoint(user.rectOf("y").width() / 2 + 5, 0);
        QCOMPARE(colorAt(user.titleOf("y")), GraphView::colorOf(OpKind::Activation, Theme::Light));
        const QColor bare = colorAt(beside);

        const auto cut = std::make_shared<Cut>(partitionOf(model, planFor("any", "Add")).cut);
        user.view.setCut(cut);
        QVERIFY(colorAt(beside) != bare);
        user.view.setTheme(Theme::Dark);
        user.view.actionSet(GraphView::ActionSet::Color)[1]->trigger();
        QCOMPARE(colorAt(user.titleOf("y")), GraphView::colorOfGroup(*cut, 2, Theme::Dark));
        QVERIFY(colorAt({3, 3}).lightness() < 40);
        VERIFY_CONTAINS(user.find("Legend").accessibleDescription().toStdString(), "1 · cpu");
        QCOMPARE(layouts.size(), 0);
    }

    void searchesAsYouTypeAndGoesBack() {
        Viewer user(largeNet("transformer", 160), Collapse::Blocks);
        QCOMPARE(user.cardsWithOps(), 1);
        user.press(Qt::CTRL | Qt::Key_F);
        QTest::keyClicks(QApplication::focusWidget(), "add > softmax");
        QTRY_COMPARE(user.find<QLabel>("Matches").text(), "10 found");
        user.press(Qt::Key_Return);
        user.press(Qt::Key_Return);
        COMPARE_TEXT(user.selected(), "l2/masked");
        QVERIFY(user.shows("l2/masked"));
        QCOMPARE(user.find<QLabel>("Matches").text(), "2 of 10");

        user.press(Qt::Key_Escape);
        QVERIFY(user.canvas.hasFocus());
        COMPARE_TEXT(user.lit(), "");
        user.press(Qt::ALT | Qt::Key_Left);
        QVERIFY(user.selected() == "l1/masked" && user.shows("l1/masked"));
        user.press(Qt::ALT | Qt::Key_Left);
        QCOMPARE(user.cardsWithOps(), 1);
        user.press(Qt::ALT | Qt::Key_Right);
        COMPARE_TEXT(user.selected(), "l1/masked");
    }

    void foldsOpenAndCloseInPlace() {
        Viewer user(largeNet("transformer", 4 * 16), Collapse::Blocks);
        const QPoint entry = user.titleOf("l1/q");
        user.click(entry);
        QTest::mouseDClick(&user.canvas, Qt::LeftButton, {}, entry);
        user.settle();
        QCOMPARE(user.cardsWithOps(), 4);
        QVERIFY((user.titleOf("l1/q") - entry).manhattanLength() <= 2);
        QCOMPARE(user.view.selection().size(), 16);
        user.press(Qt::Key_Return);
        QCOMPARE(user.cardsWithOps(), 3 + 16);
        user.press(Qt::Key_Backspace);
        QCOMPARE(user.cardsWithOps(), 4);
        user.clickOn(std::ranges::find_if(user.canvas.pictureStyle().frames, [](const auto& frame) {
                         return !frame.label.empty();
                     })->labelRect);
        QCOMPARE(user.cardsWithOps(), 1);
        user.press(Qt::Key_E);
        QCOMPARE(user.cardsWithOps(), 4 * 16);
    }

    void showsANeighbourhood() {
        Viewer user(largeNet("chain", 100));
        user.view.setSelection({user.op("v50")});
        user.press(Qt::Key_N);
        QCOMPARE(user.cardsWithOps(), 5);
        VERIFY_CONTAINS(user.find<QLabel>("Breadcrumbs").text().toStdString(), "Only 5 ops");
        user.press(Qt::Key_N);
        QCOMPARE(user.cardsWithOps(), 9);
        user.press(Qt::Key_W);
        QVERIFY(user.cardsWithOps() == 100 && user.shows("v50"));
    }

    void connectorsLeadToTheirOtherEnd() {
        std::string text = "input x float32[4]; v = Relu(x)\n";
        for (int i = 0; i < 100; ++i) text += "v = Tanh(v)\n";
        Viewer user(parseNet(text + "y = Add(v, x); output y"));
        user.clickOn(
            std::ranges::find(user.picture().cards, layout::Card::Role::OutConnector, &layout::Card::role)->rect);
        QTRY_VERIFY(user.shows("y"));
    }

    void entersAndLeavesNestedNets() {
        const Model model = netWithBranch();
        Viewer user(model);
        const QSignalSpy changes(&user.view, &GraphView::shownGraphChanged);
        user.click(user.rectOf("y").bottomLeft() + QPoint(20, -10));
        QVERIFY(user.view.shownGraph() == *model.graph->nodes[0].attributes[1].as<GraphPtr>());
        VERIFY_CONTAINS(user.find<QLabel>("Breadcrumbs").text().toStdString(), "If · else_branch");
        COMPARE_TEXT(std::ranges::find(user.picture().cards, layout::Card::Role::Outside, &layout::Card::role)->title,
                     "x");
        user.click(user.titleOf("inner"));
        COMPARE_TEXT(user.selected(), "inner");
        QVERIFY(user.view.selection() == std::vector{NodeId(0)});

        user.click(user.titleOf("inner"));
        QTest::mouseClick(&user.find("Breadcrumbs"), Qt::LeftButton, {}, {14, user.find("Breadcrumbs").height() / 2});
        user.settle();
        COMPARE_TEXT(user.selected(), "y");
        QVERIFY(user.find("Breadcrumbs").isHidden());
        QCOMPARE(changes.size(), 2);
    }

    void keepsThePlaceThroughEditsAndTurns() {
        std::string text;
        for (int i = 1; i <= 60; ++i) text += fmt::format("v{} = Relu(v{})\n", i, i - 1);
        Viewer user(parseNet("input v0 float32[4]\n" + text));
        user.view.centerOn(user.op("v40"));
        const QRect before = user.rectOf("v40");
        user.open(parseNet("input x float32[4]; a = Neg(x); b = Abs(x); v0 = Add(a, b)\n" + text));
        QCOMPARE(user.rectOf("v40"), before);
        user.view.setDirection(Direction::LeftToRight);
        user.settle();
        QVERIFY(user.shows("v40") && user.rectOf("v41").left() > user.rectOf("v40").right());
    }

    void keepsWhatItShowsClearOfTheOverlays() {
        std::string text = "input v float32[4]\n";
        for (int i = 0; i < 20; ++i) text += fmt::format("s{} = Relu(v); v = Tanh(s{})\n", i, i);
        Viewer user(parseNet(
            text +
            "a = Abs(v); b = Neg(v); c = Exp(v); d = Sin(v); e = Cos(v); f = Erf(v); y = Sum(a, b, c, d, e, f)"));
        for (const char* name : {"s0", "a", "f"}) {
            user.view.centerOn(user.op(name));
            QVERIFY2(user.rectOf(name).left() > user.find("Legend").geometry().right(), name);
            QVERIFY2(user.rectOf(name).right() < user.find("Minimap").geometry().left(), name);
        }
    }

    void showsTheFirstScreenBeforeTheRest() {
        Viewer user(parseNet(diamond), Collapse::None);
        std::set<int> sizes;
        connect(&user.canvas, &Canvas::contentChanged,
                [&] { sizes.insert(user.canvas.picture() ? user.cardsWithOps() : 0); });
        user.view.setNet(nullptr, nullptr);
        const QSignalSpy finishes(&user.view, &GraphView::layoutFinished);
        user.open(largeNet("chain", 6000));
        QVERIFY(sizes == std::set({0, 300, 6000}));
        QVERIFY(user.shows("v1"));
        QCOMPARE(finishes.size(), 1);
    }

    void cancelsAndFails() {
        Viewer user(parseNet(diamond));
        user.view.setDirection(Direction::LeftToRight);
        user.view.cancelLayout();
        QVERIFY(!user.view.isLayingOut() && user.view.direction() == Direction::TopDown && user.shows("y"));

        const QSignalSpy failures(&user.view, &GraphView::layoutFailed);
        const auto restore = qScopeGuard([path = qgetenv("PATH")] { qputenv("PATH", path); });
        const ScratchFolder empty;
        qputenv("PATH", empty.path().c_str());
        user.open(largeNet("transformer", 16));
        QCOMPARE(failures.size(), 1);
        VERIFY_CONTAINS(failures[0][0].toString().toStdString(), "package graphviz");
        QVERIFY(user.rectOf("v1").isEmpty());
    }

    void outlineAndPictureFollowEachOther() {
        OutlineTree tree;
        const QAbstractItemModelTester tester(tree.model());
        {
            Viewer user(largeNet("transformer", 3 * 16), Collapse::Blocks);
            tree.setView(&user.view);
            tree.show();
            user.view.setSelection({user.op("l2/p")});
            QCOMPARE(tree.currentIndex().data().toString(), "l2/p");
            VERIFY_CONTAINS(tree.currentIndex().parent().parent().data().toString().toStdString(), "×3");

            QTest::mouseClick(tree.viewport(), Qt::LeftButton, {},
                              tree.visualRect(tree.currentIndex().siblingAtRow(0)).center());
            user.settle();
            QVERIFY(user.selected() == "l2/q" && user.shows("l2/q") && user.cardsWithOps() == 2 + 16);
        }
        QTest::keyClick(&tree, Qt::Key_Down);
    }

    void survivesAnImpatientUser() {
        std::mt19937 random(3);
        const Model models[] = {netWithBranch(), largeNet("transformer", 64), parseNet(""),
                                randomNet(random, 30, true)};
        const QKeySequence keys[] = {Qt::Key_Down,
                                     Qt::Key_Up,
                                     Qt::SHIFT | Qt::Key_Down,
                                     Qt::Key_Return,
                                     Qt::Key_Return,
                                     Qt::Key_Backspace,
                                     Qt::Key_Escape,
                                     Qt::Key_E,
                                     Qt::Key_C,
                                     Qt::Key_N,
                                     Qt::Key_W,
                                     Qt::Key_U,
                                     Qt::Key_P,
                                     Qt::Key_End,
                                     Qt::CTRL | Qt::Key_A,
                                     Qt::CTRL | Qt::Key_U,
                                     Qt::ALT | Qt::Key_Left,
                                     Qt::ALT | Qt::Key_Right,
                                     Qt::ALT | Qt::Key_Up};
        const Model* model = models;
        Viewer user(*model);
        OutlineTree tree(&user.view);
        tree.setView(&user.view);
        tree.show();
        for (int step = 0; step < 1500; ++step) {
            const size_t ops = model->graph->nodes.size();
            const layout::PicturePtr picture = user.canvas.picture();
            const auto deed = random() % 32;
            if (deed == 0) {
                model = &models[random() % std::size(models)];
                user.view.setNet(model->graph, inferShapes(model->graph));
            } else if (deed == 1) {
                user.view.setCut(
                    std::make_shared<Cut>(partitionOf(*model, planFor("any", random() % 2 ? "Add" : "Relu")).cut));
            } else if (deed == 2) {
                user.view.setCollapse(Collapse(random() % 5));
            } else if (deed == 3) {
                user.view.setColorBy(ColorBy(random() % 7));
            } else if (deed == 4) {
                user.view.cancelLayout();
            } else if (deed == 5 && ops > 0) {
                user.view.centerOn(NodeId(random() % ops));
            } else if (deed == 6) {
                tree.setCurrentIndex(tree.model()->index(0, 0));
            } else if (deed < 14 && picture && !picture->cards.empty()) {
                const layout::Rect& card = picture->cards[random() % picture->cards.size()].rect;
                QTest::mouseClick(&user.canvas, Qt::LeftButton, {}, user.canvas.toWidget(card.center()).toPoint());
            } else {
                QTest::keySequence(&user.canvas, keys[random() % std::size(keys)]);
            }
            if (random() % 3 == 0) user.settle();
            for (const NodeId node : user.view.selection()) QVERIFY(node < model->graph->nodes.size());
            for (const NodeId node : user.view.shownSelection()) QVERIFY(node < user.view.shownGraph()->nodes.size());
        }
    }

    void keysReachOnlyTheCurrentTab() {
        const ScratchFolder folder;
        saveModel(parseNet(diamond), folder / "net.onnx");
        User user;
        user.open(folder / "net.onnx");
        // The palette fills every menu with the actions of this first tab's view.
        user.command("Actual Size");
        user.open(sampleNet());
        user.press(Qt::CTRL | Qt::Key_F);
        QVERIFY(user.find<QLineEdit>("Find in the net").hasFocus());
    }

    void exportsWhatRenderDraws() {
        const ScratchFolder folder;
        saveModel(parseNet(diamond), folder / "net.onnx");
        Viewer user(loadModel(folder / "net.onnx"));
        for (const char* name : {"a.svg", "a.png", "a.PDF"}) user.exportTo(folder / name);
        QCOMPARE(runKerf({"render", folder / "net.onnx", "-o", folder / "b.svg"}).exitCode, 0);
        QVERIFY(readFile(folder / "a.svg") == readFile(folder / "b.svg"));
        const layout::Point corner = user.picture().cards[user.picture().cardOf[user.op("y")]].rect.center();
        QCOMPARE(QImage(toQString(folder / "a.png")).pixelColor(int(2 * corner.x), int(2 * corner.y) - 20),
                 GraphView::colorOf(OpKind::Activation, Theme::Light));
        QVERIFY(readFile(folder / "a.PDF").starts_with("%PDF"));

        VERIFY_ERROR(user.exportTo(folder / "a.svg", true), "no op is selected");
        user.click(user.titleOf("left"));
        user.exportTo(folder / "a.svg", true);
        VERIFY_CONTAINS(readFile(folder / "a.svg"), ">Tanh<");
        QVERIFY(readFile(folder / "a.svg").find("Sigmoid") == std::string::npos);
        VERIFY_ERROR(user.exportTo(folder / "a.gif"), ".svg, .png or .pdf");
        user.open(largeNet("chain", 1500));
        VERIFY_ERROR(user.exportTo(folder / "a.png"), "too large for a PNG");
    }
};

KERF_SUITE(GraphViewTest);
#include "graph_view_test.moc"
