#include <QBoxLayout>

#include "widgets/canvas/graph_view.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/common/table.h"
#include "widgets/common/theme.h"
#include "widgets/panels/panel.h"
#include "widgets/panels/panels.h"

namespace kerf {
namespace {

Cell groupCell(const Snapshot& snapshot, int row, int column, Milliseconds longest) {
    const TransformSubgraph& group = snapshot.cut->groups[row];
    const GroupSummary& summary = snapshot.summary.groups[row];
    switch (column) {
    case 0:
        return {.text = QString("%1  %2").arg(row).arg(shown(group.device)),
                .order = row,
                .swatch = GraphView::colorOfGroup(*snapshot.cut, row, currentTheme())};
    case 1: return {QString::number(group.nodes.size()), double(group.nodes.size())};
    case 2: return {amountText(summary.cost.flops), summary.cost.flops.value};
    default:
        return {.text = timeEstimateText(summary.timeEstimate()),
                .order = summary.time.count(),
                .bar = summary.time / longest,
                .toolTip = QString("A roofline estimate, with %1 in and %2 out")
                               .arg(bytesText(summary.inputBytes), bytesText(summary.outputBytes))};
    }
}

class GroupsPanel final : public Panel {
public:
    explicit GroupsPanel(Document& document) : Panel(document) {
        makeColumn(this)->addWidget(m_table);
        m_table->setEmptyText("This net has no ops.");
        connect(m_table, &Table::chosen, this, [this] { this->document().selectGroups(m_table->chosenRows()); });
    }

private:
    void refresh(Document::Changes changes) override {
        if (changes & Document::CutChange) {
            Milliseconds longest{};
            for (const GroupSummary& group : now().summary.groups) longest = std::max(longest, group.time);
            m_table->setRows(int(now().cut->groups.size()),
                             [snapshot = document().snapshot(), longest](int row, int column) {
                                 return groupCell(*snapshot, row, column, longest);
                             });
        }
        if (changes & Document::SelectionChange) m_table->choose(document().selection().groups);
    }

    Table* m_table =
        new Table("Groups", {{"Group"}, {"Ops", 4, true}, {"FLOPs", 7, true, true}, {"Estimate", 10, true}});
};

}  // namespace

QWidget* makeGroupsPanel(Document& document) { return new GroupsPanel(document); }

}  // namespace kerf
