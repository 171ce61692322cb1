#pragma once

#include <QKeySequence>

#include "app/gui/main_window.h"
#include "tests/support/suite.h"

namespace kerf::test {

/// Works a new window with mouse and keys, finding controls by their accessible names, as a screen reader would.
/// Each step waits until the window has done what the step set off. A control that is not there throws an Error.
class User {
public:
    /// With fresh settings, unless `remembers`.
    explicit User(bool remembers = false);

    MainWindow& window() { return m_window; }
    Document& document() { return m_window.current()->document(); }
    const Snapshot& now() { return document().now(); }

    /// The visible control of this name and class.
    template <class Widget = QWidget>
    Widget& find(const QString& name) {
        return *static_cast<Widget*>(find(name, Widget::staticMetaObject));
    }
    /// What a label, field or list says. A list gives a line for each row, with " | " between columns.
    std::string read(const QString& name);
    /// The text of the banners that are showing.
    std::string message();
    /// The positions of the ops with these names.
    std::vector<NodeId> ops(std::initializer_list<std::string_view> names);
    std::string deviceOf(std::string_view op);

    void open(const Path& path);
    void drop(const Path& path);
    void press(const QKeySequence& keys);
    void click(const QString& name);
    /// Replaces the text of a field, and presses Enter unless `commit` is false.
    void type(const QString& name, const QString& text, bool commit = true);
    void pick(const QString& comboBox, const QString& item);
    void clickTab(const QString& text);
    /// The first row of a list that contains `text`.
    void clickRow(const QString& list, const QString& text, Qt::KeyboardModifiers modifiers = {});
    void clickCardButton(const QString& list, int row);
    void clickOp(std::string_view name, Qt::MouseButton button = Qt::LeftButton, Qt::KeyboardModifiers modifiers = {});
    /// In the menu that is open.
    void clickMenuItem(const QString& text);
    /// Through the command palette.
    void command(const QString& text);

    /// These answer the next dialog that blocks, so call them before the step that opens it.
    void willChooseFile(const Path& path);
    void willAnswer(const QString& button);

    void settle();

private:
    QWidget* find(const QString& name, const QMetaObject& type);
    void answerDialog();

    bool m_isPrepared;
    MainWindow m_window;
    std::deque<std::function<bool(QWidget*)>> m_answers;  ///< Each says whether the dialog was the one it waits for.
    QTimer m_watch;
};

Path sampleNet();
/// Saves a net that is given as for parseNet(), and gives `path` back.
Path savedNet(const Path& path, std::string_view text);

}  // namespace kerf::test
