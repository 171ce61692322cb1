#include "app/gui/status_bar.h"

#include <QBoxLayout>
#include <QLabel>
#include <QProgressBar>
#include <QToolButton>

#include "engine/ir/dialect.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"

namespace kerf {

StatusBar::StatusBar(Jobs& opening)
    : m_opening(opening),
      m_work(new QWidget),
      m_stage(makeLabel()),
      m_progress(new QProgressBar),
      m_net(makeLabel({}, "muted")) {
    setSizeGripEnabled(false);
    setContentsMargins(8, 0, 6, 0);
    m_stage->setWordWrap(false);
    m_net->setWordWrap(false);
    m_net->setAccessibleName("Net");
    m_progress->setAccessibleName("Progress");
    m_progress->setTextVisible(false);
    m_progress->setFixedWidth(140);
    QToolButton* stop = makeIconButton("close", "Cancel", [this] { cancel(); });
    m_problems = makeIconButton("check", "Show the problems", [this] { m_workbench->showPanel("Problems", true); });
    for (QToolButton* button : {stop, m_problems}) button->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    stop->setText("Cancel");
    m_work->setLayout(makeRow({nullptr, m_stage, m_progress, stop}));
    m_work->layout()->setContentsMargins(0, 0, 16, 0);
    for (QWidget* widget : std::initializer_list<QWidget*>{m_work, m_net, m_problems}) addPermanentWidget(widget);
    setMinimumHeight(sizeHint().height());
    m_work->hide();

    // Most work is over before anyone could read of it, and would only flicker.
    m_patience.setSingleShot(true);
    m_patience.setInterval(200);
    connect(&m_patience, &QTimer::timeout, m_work, &QWidget::show);
    connect(&opening, &Jobs::statusChanged, this, &StatusBar::showWork);
}

void StatusBar::setWorkbench(Workbench* workbench) {
    m_workbench = workbench;
    m_connections = std::make_unique<QObject>();
    m_layoutFraction = -1;
    clearMessage();
    showNet();
    showWork();
    if (!workbench) return;

    const GraphView* view = &workbench->view();
    const QObject* context = m_connections.get();
    const auto layoutAt = [this](double fraction = -1) {
        m_layoutFraction = fraction;
        showWork();
    };
    connect(&workbench->document(), &Document::changed, context, [this] { showNet(); });
    connect(&workbench->document().jobs(), &Jobs::statusChanged, context, [this] { showWork(); });
    connect(view, &GraphView::layoutProgress, context, [layoutAt](double fraction) { layoutAt(fraction); });
    connect(view, &GraphView::layoutStarted, context, [layoutAt] { layoutAt(); }, Qt::QueuedConnection);
    connect(view, &GraphView::layoutFinished, context, [layoutAt] { layoutAt(); }, Qt::QueuedConnection);
    connect(view, &GraphView::layoutFailed, context, [layoutAt] { layoutAt(); }, Qt::QueuedConnection);
    connect(view, &GraphView::message, context, [this](const QString& text) { showMessage(text, 6000); });
}

std::optional<Jobs::Status> StatusBar::presentWork() const {
    if (!m_opening.isIdle() || !m_workbench) return m_opening.status();
    if (m_workbench->view().isLayingOut()) return Jobs::Status{"Laying out", m_layoutFraction};
    return m_workbench->document().jobs().status();
}

void StatusBar::showWork() {
    const std::optional<Jobs::Status> work = presentWork();
    if (!work) {
        m_patience.stop();
        m_work->hide();
        return;
    }
    constexpr int steps = 1000;
    m_stage->setText(fontMetrics().elidedText(work->text, Qt::ElideMiddle, width() / 3));
    m_progress->setRange(0, work->fraction < 0 ? 0 : steps);
    m_progress->setValue(int(std::max(work->fraction, 0.0) * steps));
    if (m_work->isHidden() && !m_patience.isActive()) m_patience.start();
}

void StatusBar::showNet() {
    m_net->setVisible(m_workbench);
    m_problems->setVisible(m_workbench);
    if (!m_workbench) return;
    const Snapshot& now = m_workbench->document().now();
    QString text = shown(now.model.dialect->name()) + " · " + countText(std::ssize(now.graph().nodes), "op");
    if (const auto selected = std::ssize(m_workbench->document().selection().ops))
        text += QString(", %1 selected").arg(selected);
    m_net->setText(text);

    const auto problems = std::ssize(now.shapes().problems) + std::ssize(now.model.warnings);
    const QString verdict = problems ? countText(problems, "problem") : "No problems";
    if (verdict == m_problems->text()) return;
    m_problems->setText(verdict);
    m_problems->setIcon(problems ? themedIcon("warning", &Colors::warning) : themedIcon("check", &Colors::good));
}

void StatusBar::cancel() {
    if (!m_opening.isIdle() || !m_workbench) return m_opening.cancelAll();
    if (m_workbench->view().isLayingOut()) {
        m_workbench->view().cancelLayout();
    } else {
        m_workbench->document().cancelWork();
    }
    showWork();
}

}  // namespace kerf
