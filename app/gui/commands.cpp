#include "app/gui/commands.h"

#include <QApplication>
#include <QLineEdit>

#include "widgets/common/strings.h"
#include "widgets/common/theme.h"

namespace kerf {

QAction* NetCommands::add(QMenu* menu, NetCommand command) {
    auto* action = new QAction(command.text, this);
    if (menu) menu->addAction(action);
    action->setShortcut(command.keys);
    action->setEnabled(false);
    if (!command.icon.isEmpty()) action->setIcon(themedIcon(command.icon));
    if (!command.keys.isEmpty() && !command.textFor) {
        action->setToolTip(action->toolTip() + "  (" + command.keys.toString(QKeySequence::NativeText) + ')');
    }
    connect(action, &QAction::triggered, this, [this, run = command.run] {
        commitTyping();
        run(*m_workbench);
    });
    m_commands.emplace_back(action, std::move(command));
    return action;
}

QMenu* NetCommands::addMenu(QMenu* menu, const QString& title, std::function<void(QMenu&, Workbench&)> fill,
                            std::function<bool(const Document&)> isEnabled) {
    QMenu* submenu = menu->addMenu(title);
    if (fill) {
        m_filledMenus.push_back(submenu);
        connect(submenu, &QMenu::aboutToShow, this, [this, submenu, fill = std::move(fill)] {
            submenu->clear();
            if (m_workbench) fill(*submenu, *m_workbench);
        });
    }
    m_commands.emplace_back(submenu->menuAction(), NetCommand{.text = title, .isEnabled = std::move(isEnabled)});
    return submenu;
}

void NetCommands::setWorkbench(Workbench* workbench) {
    // Another tab's actions would keep their shortcuts while in a menu, and make those of this tab ambiguous.
    for (QMenu* menu : m_filledMenus) menu->clear();
    m_workbench = workbench;
    update();
}

void NetCommands::update() {
    for (const auto& [action, command] : m_commands) {
        const bool enabled = m_workbench && (!command.isEnabled || command.isEnabled(m_workbench->document()));
        action->setEnabled(enabled);
        if (command.textFor)
            action->setText(enabled ? menuText(command.textFor(m_workbench->document())) : command.text);
    }
}

void commitTyping() {
    QWidget* focused = QApplication::focusWidget();
    if (!qobject_cast<QLineEdit*>(focused) &&
        !(focused && focused->findChild<QLineEdit*>({}, Qt::FindDirectChildrenOnly)))
        return;
    focused->clearFocus();
    focused->setFocus();
}

}  // namespace kerf
