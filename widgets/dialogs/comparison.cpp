#include <QBoxLayout>
#include <QDialog>
#include <QLabel>
#include <QPushButton>

#include "engine/api/diff.h"
#include "engine/api/model_io.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/common/controls.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/common/table.h"
#include "widgets/common/theme.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/edits.h"

namespace kerf {
namespace {

/// Two nets side by side, over a list of what differs.
class Comparison : public QDialog {
public:
    Comparison(QWidget* parent, const QString& title, const QString& leftName, const QString& rightName,
               const std::vector<Table::Column>& columns)
        : QDialog(parent, Qt::Window), m_table(new Table("Differences", columns)) {
        setAttribute(Qt::WA_DeleteOnClose);
        setWindowTitle(title);
        setWindowModality(Qt::WindowModal);
        m_status->setAccessibleName("Comparison");
        m_status->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
        m_table->setSelectionMode(Table::SingleSelection);
        auto* lower = new QWidget;
        QBoxLayout* column = makeColumn(lower);
        column->addWidget(m_strip);
        column->addWidget(m_table);
        QWidget* pictures = makeSplit(Qt::Horizontal, makeSide(leftName, m_left), 1, makeSide(rightName, m_right), 1);
        makeColumn(this)->addWidget(makeSplit(Qt::Vertical, pictures, 7, lower, 3));
        connect(&m_jobs, &Jobs::failed, m_status, &QLabel::setText);
        resize(parent->window()->size() * 0.9);
        m_table->setFocus();
    }

protected:
    static void pointAt(GraphView* view, const std::vector<NodeId>& ops) {
        view->setSelection(ops);
        if (!ops.empty()) view->centerOn(ops[0]);
    }

    GraphView* m_left = new GraphView;
    GraphView* m_right = new GraphView;
    QLabel* m_status = makeLabel();
    QWidget* m_strip = makeStrip({m_status});
    Table* m_table;
    Jobs m_jobs;

private:
    static QWidget* makeSide(const QString& name, GraphView* view) {
        view->setTheme(currentTheme());
        auto* side = new QWidget;
        QBoxLayout* column = makeColumn(side);
        column->addWidget(makeStrip({makeLabel(name)}));
        column->addWidget(view, 1);
        return side;
    }
};

class RewriteSteps final : public Comparison {
public:
    RewriteSteps(QWidget* parent, const std::shared_ptr<const OptimizedNet>& net, const Plan& plan)
        : Comparison(parent, "Rewrites", "Before the rewrite", "After it",
                     {{"Step", 5, true}, {"Pass", 20}, {"Rewrite"}}) {
        m_table->setEmptyText("These passes found nothing to rewrite.");
        m_table->setRows(int(net->optimization.rewrites.size()), [net](int row, int column) -> Cell {
            const Rewrite& rewrite = net->optimization.rewrites[row];
            if (column == 0) return {QString::number(row + 1), row};
            return {shown(column == 1 ? rewrite.pass : rewrite.summary)};
        });
        connect(m_table, &Table::chosen, this, [this, net, plan] {
            for (const int row : m_table->chosenRows()) showStep(net, plan, row);
        });
        if (net->optimization.rewrites.empty()) return;
        m_table->choose({0});
        showStep(net, plan, 0);
    }

private:
    void showStep(const std::shared_ptr<const OptimizedNet>& net, const Plan& plan, int step) {
        m_jobs.start("Stepping", [this, net, step, hints = plan.shapes](const Progress& progress) -> Jobs::Delivery {
            const auto sideAfter = [&](int count) {
                const Optimization state = net->optimization.upTo(count);
                return std::pair(inferShapes(state.model.graph, hints, {}, progress),
                                 opsFrom(state.origins, net->optimization.rewrites[step].sources));
            };
            return [this, before = sideAfter(step), after = sideAfter(step + 1)] {
                for (const auto& [view, side] : {std::pair(m_left, before), std::pair(m_right, after)}) {
                    view->setNet(side.first->graph, side.first);
                    pointAt(view, side.second);
                }
                m_status->setText(QString("%1 → %2. The arrow keys step.")
                                      .arg(before.first->graph->nodes.size())
                                      .arg(countText(std::ssize(after.first->graph->nodes), "op")));
            };
        });
    }
};

class DiffView final : public Comparison {
public:
    DiffView(QWidget* parent, const Document& document, const Path& path)
        : Comparison(parent, "Compare", document.name(), toQString(path), {{"Change", 10}, {"Op", 36}, {"Details"}}),
          m_first(document.snapshot()) {
        m_status->setText("Comparing…");
        m_run = makeButton("First Tensor That Differs", "Run both nets on the same inputs",
                           [this, settings = document.runSettings()] { runBoth(settings); });
        m_run->setEnabled(false);
        m_strip->layout()->addWidget(m_run);
        m_left->setNet(m_first->model.graph, m_first->partitioner.shapes());
        m_jobs.start("Comparing", [this, first = m_first, path](const Progress& progress) -> Jobs::Delivery {
            const DiffRequest request{first->model,
                                      loadModel(path, {.progress = progress}),
                                      {.shapes = first->plan.shapes, .bounds = first->plan.bounds()}};
            const auto result = std::make_shared<const DiffResult>(compareStructure(request, progress));
            return [this, request, result] { present(request, result); };
        });
    }

private:
    static Cell cellOf(const OpChange& change, int column, const Graph& first, const Graph& second) {
        const Colors colors = themeColors();
        const QColor color = change.before == noNode  ? colors.good
                             : change.after == noNode ? colors.bad
                                                      : colors.warning;
        if (column == 0) return {.text = shown(toString(change.kind)), .swatch = color};
        if (column == 1)
            return {shown(change.before == noNode ? second.describe(change.after) : first.describe(change.before))};
        return {shown(fmt::to_string(fmt::join(change.details, "; ")))};
    }

    void present(const DiffRequest& request, const std::shared_ptr<const DiffResult>& result) {
        const std::shared_ptr<const NetDiff> diff(result, &result->structure);
        m_request = request;
        m_diff = diff;
        m_run->setEnabled(true);
        m_right->setNet(request.after.graph, result->after);
        std::vector<NodeId> left;
        std::vector<NodeId> right;
        for (const OpChange& change : diff->changes) {
            if (change.before != noNode) left.push_back(change.before);
            if (change.after != noNode) right.push_back(change.after);
        }
        m_left->setHighlight(left);
        m_right->setHighlight(right);

        const auto countOf = [&](OpChange::Kind kind) {
            return std::ranges::count(diff->changes, kind, &OpChange::kind);
        };
        const QString counts = QString("%1 added, %2 removed, %3 changed.")
                                   .arg(countOf(OpChange::Kind::Added))
                                   .arg(countOf(OpChange::Kind::Removed))
                                   .arg(countOf(OpChange::Kind::Changed));
        m_status->setText((counts + '\n' + noticeOf(diff->interface)).trimmed());
        m_table->setEmptyText("The nets have the same ops, attributes, shapes and weights.");
        m_table->setRows(int(diff->changes.size()), [result](int row, int column) {
            return cellOf(result->structure.changes[row], column, *result->before->graph, *result->after->graph);
        });
        connect(m_table, &Table::chosen, this, [this, diff] {
            for (const int row : m_table->chosenRows())
                pointAtPair(diff->changes[row].before, diff->changes[row].after);
        });
        const auto mirror = [](const GraphView* from, GraphView* to, const std::vector<NodeId>& matches) {
            std::vector<NodeId> ops;
            for (const NodeId node : from->selection()) {
                if (matches[node] != noNode) ops.push_back(matches[node]);
            }
            pointAt(to, ops);
        };
        connect(m_left, &GraphView::selectionChanged, this,
                [this, mirror, diff] { mirror(m_left, m_right, diff->afterOf); });
        connect(m_right, &GraphView::selectionChanged, this,
                [this, mirror, diff] { mirror(m_right, m_left, diff->beforeOf); });
    }

    void pointAtPair(NodeId before, NodeId after) {
        pointAt(m_left, before == noNode ? std::vector<NodeId>() : std::vector{before});
        pointAt(m_right, after == noNode ? std::vector<NodeId>() : std::vector{after});
    }

    void runBoth(const RunSettings& settings) {
        m_status->setText("Running both nets…");
        const auto work = [this, first = m_first, compared = m_request, diff = m_diff,
                           settings](const Progress& progress) -> Jobs::Delivery {
            DiffRequest request = compared;
            request.options.threads = settings.options.threads;
            if (!settings.inputs.empty()) request.inputs.samples = {inputsFor(*first, settings, progress)};
            const RunDiff found = compareRuns(request, diff.get(), progress);
            return [this, found] {
                const bool agree = found.verdict.outcome == Verdict::Outcome::Passed;
                m_status->setText(agree ? "The nets agree on every tensor that they share." : shown(toString(found)));
                if (found.divergence)
                    pointAtPair(m_first->graph().values[found.divergence->before].producer,
                                m_request.after.graph->values[found.divergence->after].producer);
            };
        };
        m_jobs.start("Running", work);
    }

    SnapshotPtr m_first;
    DiffRequest m_request;
    std::shared_ptr<const NetDiff> m_diff;
    QPushButton* m_run;
};

}  // namespace

void openRewriteSteps(Document& document, QWidget* parent) {
    (new RewriteSteps(parent, document.now().optimized, document.now().plan))->show();
}

void openDiffView(Document& document, QWidget* parent) {
    const Path path = askFileToOpen(parent, "Compare with Another Net", "Nets (" + netFilePatterns() + ')');
    if (!path.empty()) (new DiffView(parent, document, path))->show();
}

}  // namespace kerf
