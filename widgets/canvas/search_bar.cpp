#include "widgets/canvas/search_bar.h"

#include <QBoxLayout>
#include <QKeyEvent>
#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QToolButton>

#include "engine/layout/geometry/cards.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"

namespace kerf {
namespace {

constexpr int maxListed = 500;
constexpr int visibleRows = 7;

QString lineFor(const layout::ShownNet& net, NodeId id) {
    const Node& node = net.graph().nodes[id];
    const std::string shape = node.outputs.empty() || node.outputs[0] == noValue ? "" : wireLabel(net, node.outputs[0]);
    return shown(node.type + "   " + net.graph().label(id) + "   " + shape);
}

}  // namespace

SearchBar::SearchBar(QWidget* parent)
    : QFrame(parent),
      m_field(makeLineEdit("Find in the net", "Name, type, shape, or Conv > * > Relu",
                           "Every word must match. type:, name:, attr: and shape: hold a word to one field.")),
      m_count(makeLabel({}, "muted")),
      m_list(new QListWidget) {
    setRole(this, "popup");
    setAutoFillBackground(true);
    const auto makeTool = [](const QString& icon, const QString& name, const std::function<void()>& onClick) {
        QToolButton* button = makeIconButton(icon, name, onClick);
        button->setFocusPolicy(Qt::NoFocus);
        return button;
    };
    m_count->setWordWrap(false);
    m_count->setAccessibleName("Matches");
    m_list->setAccessibleName("Search results");
    m_list->setFocusPolicy(Qt::NoFocus);
    m_list->setUniformItemSizes(true);
    m_list->setTextElideMode(Qt::ElideMiddle);
    m_list->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    m_list->hide();

    QBoxLayout* column = makeColumn(this, 6, 4);
    QBoxLayout* row = makeRow({m_field, m_count, makeTool("arrow-up", "Previous match", [this] { step(-1); }),
                               makeTool("arrow-down", "Next match", [this] { step(1); }),
                               makeTool("close", "Close the search", [this] { dismiss(); })});
    row->setSpacing(4);
    column->addLayout(row);
    column->addWidget(m_list);
    connect(m_field, &QLineEdit::textChanged, this, &SearchBar::search);
    connect(m_list, &QListWidget::itemClicked, this, [this] { choose(m_list->currentRow()); });
    hide();
}

void SearchBar::setNet(layout::ShownNetPtr net) {
    if (net == m_net) return;
    m_net = std::move(net);
    m_index = nullptr;
    m_jobs.cancelAll();
    showMatches({});
    if (!isHidden()) search();
}

void SearchBar::open() {
    show();
    m_field->setFocus(Qt::ShortcutFocusReason);
    m_field->selectAll();
    search();
}

void SearchBar::dismiss() {
    if (isHidden()) return;
    Q_EMIT dismissed();
    hide();
    m_jobs.cancelAll();
    Q_EMIT found({});
}

void SearchBar::search() {
    if (!m_net) return;
    if (m_index) {
        m_jobs.start("Searching", [this, index = m_index, query = m_field->text().toStdString()](const Progress&) {
            return [this, matches = index->find(query)] { showMatches(matches); };
        });
    } else if (m_jobs.isIdle()) {
        m_jobs.start("Indexing", [this, net = m_net](const Progress& progress) {
            return [this, index = std::make_shared<const layout::SearchIndex>(net, progress)] {
                m_index = index;
                search();
            };
        });
    }
}

void SearchBar::showMatches(const layout::SearchIndex::Matches& matches) {
    m_matches = matches.starts;
    m_current = -1;
    m_list->clear();
    for (int i = 0; i < std::min<int>(m_matches.size(), maxListed); ++i) m_list->addItem(lineFor(*m_net, m_matches[i]));
    m_list->setVisible(!m_matches.empty());
    m_list->setFixedHeight(std::max(0, m_list->sizeHintForRow(0)) * std::min(m_list->count(), visibleRows) +
                           2 * m_list->frameWidth());
    layout()->activate();
    resize(width(), sizeHint().height());
    showCount();
    if (!isHidden()) Q_EMIT found(matches.nodes);
}

void SearchBar::showCount() {
    const QString total = QString::number(m_matches.size());
    m_count->setText(m_field->text().trimmed().isEmpty() ? QString()
                     : m_matches.empty()                 ? QString("No match")
                     : m_current < 0                     ? total + " found"
                                                         : QString::number(m_current + 1) + " of " + total);
}

void SearchBar::choose(int index) {
    m_current = index;
    m_list->setCurrentRow(index < m_list->count() ? index : -1);
    showCount();
    Q_EMIT chosen(m_matches[index]);
}

void SearchBar::step(int by) {
    const int count = int(m_matches.size());
    if (count == 0) return open();
    choose(m_current < 0 && by < 0 ? count - 1 : (m_current + by + count) % count);
}

void SearchBar::keyPressEvent(QKeyEvent* event) {
    const bool isEnter = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
    if (event->key() == Qt::Key_Escape) {
        dismiss();
    } else if (!isEnter && event->key() != Qt::Key_Up && event->key() != Qt::Key_Down) {
        QFrame::keyPressEvent(event);
    } else if (!m_matches.empty()) {
        step(event->key() == Qt::Key_Up || event->modifiers() & Qt::ShiftModifier ? -1 : 1);
    }
}

}  // namespace kerf
