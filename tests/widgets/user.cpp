#include "tests/widgets/user.h"

#include <QtWidgets>

#include "engine/api/model_io.h"
#include "tests/support/nets.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/common/card_list.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"

namespace kerf::test {
namespace {

constexpr int patience = 120'000;

bool prepare(bool remembers) {
    if (!remembers) QSettings().clear();
    if (qApp->styleSheet().isEmpty() || currentTheme() != Theme::Light) applyTheme(Theme::Light);
    return true;
}

QString rowText(const QAbstractItemView& list, int row) {
    QStringList cells;
    for (QModelIndex cell = list.model()->index(row, 0); cell.isValid();
         cell = cell.siblingAtColumn(cell.column() + 1)) {
        cells << cell.data().toString();
    }
    return cells.join(" | ");
}

}  // namespace

User::User(bool remembers) : m_isPrepared(prepare(remembers)) {
    if (!remembers) m_window.resize(1500, 950);
    m_window.show();
    require(QTest::qWaitForWindowActive(&m_window), "the window did not become active");
    QObject::connect(&m_watch, &QTimer::timeout, &m_watch, [this] {
        // From the queue, since a timer does not fire again while an answer opens the next dialog.
        QMetaObject::invokeMethod(&m_watch, [this] { answerDialog(); }, Qt::QueuedConnection);
    });
    m_watch.start(10);
}

QWidget* User::find(const QString& name, const QMetaObject& type) {
    QWidget* top = QApplication::activePopupWidget();
    if (!top) top = QApplication::activeModalWidget();
    for (QWidget* widget : (top ? top : &m_window)->findChildren<QWidget*>()) {
        if (widget->accessibleName() == name && widget->isVisible() && type.cast(widget)) return widget;
    }
    fail("no {} named \"{}\" is showing", type.className(), name.toStdString());
}

std::string User::read(const QString& name) {
    QWidget& widget = find(name);
    if (const auto* list = qobject_cast<QAbstractItemView*>(&widget)) {
        QStringList rows;
        for (int row = 0; row < list->model()->rowCount(); ++row) rows << rowText(*list, row);
        return rows.join('\n').toStdString();
    }
    for (const char* property : {"plainText", "currentText", "text"}) {
        if (widget.property(property).isValid()) return widget.property(property).toString().toStdString();
    }
    return widget.accessibleDescription().toStdString();
}

std::string User::message() {
    QString text;
    for (const QLabel* label : m_window.findChildren<QLabel*>()) {
        if (label->accessibleName() == "Message" && label->isVisible()) text += label->text();
    }
    return text.toStdString();
}

std::vector<NodeId> User::ops(std::initializer_list<std::string_view> names) {
    std::vector<NodeId> found;
    for (int node = 0; node < std::ssize(now().graph().nodes); ++node) {
        if (std::ranges::count(names, now().graph().label(NodeId(node)))) found.push_back(NodeId(node));
    }
    require(found.size() == names.size(), "the net lacks one of {}", fmt::to_string(fmt::join(names, ", ")));
    return found;
}

std::string User::deviceOf(std::string_view op) { return now().cut->groups[now().cut->groupOf[ops({op})[0]]].device; }

void User::open(const Path& path) {
    m_window.open(path);
    settle();
}

void User::drop(const Path& path) {
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(toQString(path))});
    const QPoint middle = m_window.rect().center();
    QDragEnterEvent enter(middle, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(m_window.windowHandle(), &enter);
    QDropEvent release(middle, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(m_window.windowHandle(), &release);
    settle();
}

void User::press(const QKeySequence& keys) {
    QWidget* focused = QApplication::focusWidget();
    QTest::keyClick(focused ? focused : &m_window, keys[0].key(), keys[0].keyboardModifiers());
    settle();
}

void User::click(const QString& name) {
    auto& button = find<QAbstractButton>(name);
    QTest::mouseClick(&button, Qt::LeftButton, {}, {8, button.height() / 2});
    settle();
}

void User::type(const QString& name, const QString& text, bool commit) {
    QWidget& field = find(name);
    field.setFocus();
    QTest::keyClick(&field, Qt::Key_A, Qt::ControlModifier);
    QTest::keyClick(&field, Qt::Key_Delete);
    QTest::keyClicks(&field, text);
    if (auto* suggestions = qobject_cast<QListView*>(QApplication::activePopupWidget()))
        QTest::keyClick(suggestions, Qt::Key_Escape);
    if (commit) QTest::keyClick(&field, Qt::Key_Return);
    settle();
}

void User::pick(const QString& comboBox, const QString& item) {
    auto& box = find<QComboBox>(comboBox);
    const int row = box.findText(item);
    require(row >= 0, "{} does not offer \"{}\"", comboBox.toStdString(), item.toStdString());
    box.setFocus();
    QTest::keyClick(&box, Qt::Key_Space);
    QTest::keyClick(box.view(), Qt::Key_Home);
    for (int i = 0; i < row; ++i) QTest::keyClick(box.view(), Qt::Key_Down);
    QTest::keyClick(box.view(), Qt::Key_Return);
    settle();
}

void User::clickTab(const QString& text) {
    for (QTabBar* bar : m_window.findChildren<QTabBar*>()) {
        for (int i = 0; bar->isVisible() && i < bar->count(); ++i) {
            if (!bar->tabText(i).startsWith(text)) continue;
            QTest::mouseClick(bar, Qt::LeftButton, {}, bar->tabRect(i).center());
            return settle();
        }
    }
    fail("no tab reads \"{}\"", text.toStdString());
}

void User::clickRow(const QString& list, const QString& text, Qt::KeyboardModifiers modifiers) {
    auto& view = find<QAbstractItemView>(list);
    for (int row = 0; row < view.model()->rowCount(); ++row) {
        if (!rowText(view, row).contains(text)) continue;
        view.scrollTo(view.model()->index(row, 0));
        const QPoint point = view.visualRect(view.model()->index(row, 0)).topLeft() + QPoint(20, 10);
        QTest::mouseClick(view.viewport(), Qt::LeftButton, modifiers, point);
        return settle();
    }
    fail("no row holds \"{}\" in:\n{}", text.toStdString(), read(list));
}

void User::clickCardButton(const QString& list, int row) {
    const auto& cards = dynamic_cast<CardList&>(find<QListWidget>(list));
    require(row < cards.count(), "{} has no row {}", list.toStdString(), row);
    QTest::mouseClick(cards.viewport(), Qt::LeftButton, {}, cards.buttonRect(row).center());
    settle();
}

void User::clickOp(std::string_view name, Qt::MouseButton button, Qt::KeyboardModifiers modifiers) {
    GraphView& view = m_window.current()->view();
    const NodeId node = ops({name})[0];
    view.centerOn(node);
    QRect card;
    const bool isStill = QTest::qWaitFor([&] {
        QTest::qWait(40);
        const QRect earlier = std::exchange(card, view.rectOf(node));
        return card == earlier && view.rect().contains(card);
    });
    require(isStill, "\"{}\" did not come into view: it is at {},{} and {} wide, in a view of {} by {}", name, card.x(),
            card.y(), card.width(), view.width(), view.height());
    const QPoint point = view.mapTo(&m_window, QPoint(card.center().x(), card.top() + 8));
    QTest::mouseClick(m_window.windowHandle(), button, modifiers, point);
    settle();
}

void User::clickMenuItem(const QString& text) {
    auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
    require(menu, "no menu is open");
    for (QAction* action : menu->actions()) {
        if (action->text() != text) continue;
        QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(action).center());
        return settle();
    }
    fail("the menu has no \"{}\"", text.toStdString());
}

void User::command(const QString& text) {
    press(QKeySequence("Ctrl+Shift+P"));
    type("Command", text);
    require(!QApplication::activePopupWidget(), "no command matches \"{}\"", text.toStdString());
}

void User::willChooseFile(const Path& path) {
    m_answers.emplace_back([path](QWidget* dialog) {
        if (!qobject_cast<QFileDialog*>(dialog)) return false;
        auto* field = dialog->findChild<QLineEdit*>("fileNameEdit");
        field->setText(toQString(path));
        QTest::keyClick(field, Qt::Key_Return);
        return true;
    });
}

void User::willAnswer(const QString& button) {
    m_answers.emplace_back([button](QWidget* dialog) {
        if (qobject_cast<QFileDialog*>(dialog)) return false;
        for (QAbstractButton* each : dialog->findChildren<QAbstractButton*>()) {
            if (each->text().remove('&') != button) continue;
            QTest::mouseClick(each, Qt::LeftButton);
            return true;
        }
        return false;
    });
}

void User::answerDialog() {
    QWidget* dialog = QApplication::activeModalWidget();
    if (dialog && !m_answers.empty() && m_answers.front()(dialog)) m_answers.pop_front();
}

void User::settle() {
    // One piece of work may start the next from the event queue.
    for (int round = 0; round < 2; ++round) {
        QTest::qWait(1);
        require(QTest::qWaitFor([this] { return m_window.isIdle(); }, patience), "the window is still busy");
    }
    // With no window manager, nothing gives the keyboard back when a dialog closes.
    if (QApplication::activeModalWidget() || QApplication::activePopupWidget() || !m_window.isVisible()) return;
    m_window.activateWindow();
    require(QTest::qWaitForWindowActive(&m_window), "the window did not become active");
}

Path sampleNet() { return sourceFolder() / "resources/samples/keyword_spotter"; }

Path savedNet(const Path& path, std::string_view text) {
    saveModel(parseNet(text), path);
    return path;
}

}  // namespace kerf::test
