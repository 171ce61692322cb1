#pragma once

#include <QMainWindow>
#include <QUndoGroup>

#include "app/gui/commands.h"

class QStackedWidget;
class QTabWidget;

namespace kerf {

class Banner;
class StatusBar;
class WelcomePage;

/// The menus and bars, around a tab for each open net.
class MainWindow : public QMainWindow {
public:
    struct Opening {
        Plan plan;
        OpenOptions options{};
        Path planFile{};
        std::function<void(Workbench&)> onOpened{};
        Jobs::OnError onError{};  ///< In place of the message in the window.
    };

    MainWindow();
    ~MainWindow() override;

    /// Opens a net or a plan in a new tab, in the background. A failure is shown, and changes nothing else.
    void open(const Path& path);
    void open(Opening opening);
    /// Asks about the unsaved plans that a crash left behind, if there are any.
    void offerRecovery();

    /// Null while no net is open.
    Workbench* current() const { return m_commands.workbench(); }
    /// Nothing is being opened, laid out or worked out.
    bool isIdle() const;

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    Workbench* workbenchAt(int index) const;
    void attempt(const std::function<void()>& work);
    void addTab(Snapshot snapshot, const Opening& opening);
    void closeTab(int index);
    void followCurrentTab();
    void updateTitles();
    void browse();
    void showContextMenu(const QPoint& position);

    // In menus.cpp.
    void addMenus();
    void addFileMenu(QToolBar* tools);
    void addEditMenu(QToolBar* tools);
    void addCutAndRunMenus(QToolBar* tools);
    void addViewMenu(QToolBar* tools);
    void addWindowMenu(QToolBar* tools);

    Jobs m_opening;
    NetCommands m_commands;
    QUndoGroup m_undoGroup;
    QByteArray m_dockLayout;
    QList<QAction*> m_contextActions;
    QMenu* m_exportMenu = nullptr;
    Banner* m_banner;
    WelcomePage* m_welcome;
    QTabWidget* m_tabs;
    QStackedWidget* m_pages;
    StatusBar* m_status;
};

}  // namespace kerf
