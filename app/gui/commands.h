#pragma once

#include <QAction>
#include <QMenu>

#include <functional>
#include <vector>

#include "app/gui/workbench.h"

namespace kerf {

/// Something that the user can do to the net in the current tab.
struct NetCommand {
    QString text;
    QKeySequence keys{};
    std::function<void(Workbench&)> run{};
    /// Without one, it is enabled whenever a net is open.
    std::function<bool(const Document&)> isEnabled{};
    /// Its text while it is enabled, where that depends on the selection.
    std::function<QString(const Document&)> textFor{};
    QString icon{};
};

/// The actions of the commands, kept in step with the current tab.
class NetCommands : public QObject {
public:
    using QObject::QObject;

    QAction* add(QMenu* menu, NetCommand command);
    /// A submenu. If there is a `fill`, that makes it anew each time that it opens.
    QMenu* addMenu(QMenu* menu, const QString& title, std::function<void(QMenu&, Workbench&)> fill = {},
                   std::function<bool(const Document&)> isEnabled = {});
    /// Null for none.
    void setWorkbench(Workbench* workbench);
    Workbench* workbench() const { return m_workbench; }
    void update();

private:
    std::vector<std::pair<QAction*, NetCommand>> m_commands;
    std::vector<QMenu*> m_filledMenus;
    Workbench* m_workbench = nullptr;
};

/// Applies whatever has been typed into the field that has the focus.
void commitTyping();

/// Each of these fills part of a menu.
void addHandEdits(NetCommands& commands, QMenu* menu);
void addSelectCommands(NetCommands& commands, QMenu* menu);
void addSurgeryCommands(NetCommands& commands, QMenu* menu);
void addWholeNetCommands(NetCommands& commands, QMenu* menu);
void addExportCommands(NetCommands& commands, QMenu* menu);

bool hasSelectedOps(const Document& document);
/// The selected edge, or else the first output of the one selected op; noValue if there is neither.
ValueId selectedEdge(const Document& document);
/// Runs the net as the profile would and on the CPU, and selects the first tensor where the two part.
void findDifferenceFromCpu(Document& document);

/// Asks for a file if the plan has none, or if `alwaysAsk`. False if it was not saved.
bool savePlanOf(Workbench& workbench, bool alwaysAsk = false);
/// Asks before the net is read again, if it has been edited. False if the user wants to keep the edits.
bool mayDropNetEdits(Workbench& workbench);
/// Offers to save what would be lost. False if the user wants to keep the tab.
bool mayClose(Workbench& workbench);

}  // namespace kerf
