#include "widgets/dialogs/command_palette.h"

#include <QApplication>
#include <QBoxLayout>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QMenuBar>
#include <QPointer>

#include "widgets/common/controls.h"
#include "widgets/common/table.h"
#include "widgets/common/theme.h"

namespace kerf {
namespace {

struct Entry {
    QPointer<QAction> action;
    QString name;
    QString menu;
    QString keys;
};

void collect(const QWidget& menu, const QString& path, std::vector<Entry>& entries) {
    for (QAction* action : menu.actions()) {
        if (action->isSeparator() || !action->isEnabled() || !action->isVisible()) continue;
        const QString name = action->text().replace("&&", "\n").remove('&').replace('\n', '&');
        if (QMenu* submenu = action->menu()) {
            Q_EMIT submenu->aboutToShow();  // Some menus fill themselves then.
            collect(*submenu, name, entries);
        } else {
            entries.push_back({action, name, path, action->shortcut().toString(QKeySequence::NativeText)});
        }
    }
}

class CommandPalette final : public QFrame {
public:
    explicit CommandPalette(QMenuBar* menus) : QFrame(menus->window(), Qt::Popup) {
        setAttribute(Qt::WA_DeleteOnClose);
        setRole(this, "popup");
        collect(*menus, {}, m_entries);
        QBoxLayout* column = makeColumn(this, 8, 6);
        column->addWidget(m_query);
        column->addWidget(m_table);
        m_table->setFocusPolicy(Qt::NoFocus);
        m_table->setSelectionMode(Table::SingleSelection);
        m_table->setEmptyText("No command matches. Some need a selection first.");
        connect(m_query, &QLineEdit::textChanged, this, [this] { narrow(); });
        connect(m_table, &Table::clicked, this, [this] { runChosen(); });
        narrow();

        resize(560, 380);
        move(menus->mapToGlobal(QPoint((menus->width() - width()) / 2, menus->height() + 48)));
        m_query->setFocus();
    }

protected:
    void keyPressEvent(QKeyEvent* event) override {
        const std::vector<int> chosen = m_table->chosenRows();
        const int count = int(m_matches.size());
        if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) {
            runChosen();
        } else if ((event->key() == Qt::Key_Down || event->key() == Qt::Key_Up) && !chosen.empty()) {
            m_table->choose({(chosen[0] + (event->key() == Qt::Key_Down ? 1 : count - 1)) % count});
        } else {
            QFrame::keyPressEvent(event);
        }
    }

private:
    void narrow() {
        const QString query = m_query->text().trimmed();
        m_matches.clear();
        std::ranges::copy_if(m_entries, std::back_inserter(m_matches), [&](const Entry& entry) {
            const QString text = entry.menu + ' ' + entry.name;
            return std::ranges::all_of(query.split(' '),
                                       [&](const QString& word) { return text.contains(word, Qt::CaseInsensitive); });
        });
        std::ranges::stable_partition(
            m_matches, [&](const Entry& entry) { return entry.name.startsWith(query, Qt::CaseInsensitive); });
        m_table->setRows(int(m_matches.size()), [matches = m_matches](int row, int column) -> Cell {
            if (column == 0) return {matches[row].name};
            return {.text = column == 1 ? matches[row].menu : matches[row].keys, .color = themeColors().muted};
        });
        m_table->header()->hide();
        if (!m_matches.empty()) m_table->choose({0});
    }

    void runChosen() {
        const std::vector<int> chosen = m_table->chosenRows();
        if (chosen.empty()) return;
        close();
        if (QAction* action = m_matches[chosen[0]].action)
            QMetaObject::invokeMethod(action, &QAction::trigger, Qt::QueuedConnection);
    }

    std::vector<Entry> m_entries;
    std::vector<Entry> m_matches;
    QLineEdit* m_query = makeLineEdit("Command", "Type a command");
    Table* m_table = new Table("Commands", {{"Command"}, {"Menu", 12}, {"Keys", 13, true}});
};

}  // namespace

void openCommandPalette(QMenuBar* menus) { (new CommandPalette(menus))->show(); }

}  // namespace kerf
