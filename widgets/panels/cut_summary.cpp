#include "widgets/panels/cut_summary.h"

#include <QGridLayout>
#include <QLabel>

#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/document/snapshot.h"

namespace kerf {
namespace {

struct Measure {
    const char* name;
    const char* toolTip;
    bool moreIsBetter;
    double (*of)(const CutSummary&);
    QString (*text)(double);
    bool (*isExact)(const CutSummary&) = [](const CutSummary&) { return true; };
};

constexpr Measure measures[] = {
    {"Group count", "Parts of the net that run one after another", false,
     [](const CutSummary& summary) { return double(summary.groups.size()); }, numberText},
    {"FLOPs offloaded", "The share of the arithmetic that leaves the CPU", true,
     [](const CutSummary& summary) { return summary.offloadedFlopsShare; }, shareText, hasExactFlops},
    {"Bytes crossing", "Tensors that one group makes and another reads", false,
     [](const CutSummary& summary) { return summary.boundaryBytes.value; },
     [](double bytes) { return bytesText({bytes}); },
     [](const CutSummary& summary) { return summary.boundaryBytes.exact; }},
    {"Estimated time", "A roofline estimate from the target's figures, with copies. Profile to measure it.", false,
     [](const CutSummary& summary) { return summary.time.count(); },
     [](double milliseconds) { return timeText(Milliseconds(milliseconds)); }, hasExactFlops},
};

}  // namespace

bool hasExactFlops(const CutSummary& summary) {
    return std::ranges::all_of(summary.groups, [](const GroupSummary& group) { return group.flops.exact; });
}

CutSummaryView::CutSummaryView() {
    auto* grid = new QGridLayout(this);
    grid->setContentsMargins(0, 0, 0, 0);
    grid->setVerticalSpacing(2);
    for (int i = 0; i < std::ssize(measures); ++i) {
        const Tile tile = m_tiles[i] = {makeLabel({}, "figure"), makeLabel()};
        tile.value->setAccessibleName(measures[i].name);
        tile.value->setWordWrap(false);
        tile.change->setAccessibleName(QString(measures[i].name) + ", change");
        tile.change->setWordWrap(false);

        auto* box = new QWidget;
        box->setToolTip(measures[i].toolTip);
        QBoxLayout* column = makeColumn(box);
        column->addWidget(makeLabel(measures[i].name, "muted"));
        column->addWidget(tile.value);
        column->addWidget(tile.change);
        grid->addWidget(box, i / 2, i % 2);
        grid->setColumnStretch(i % 2, 1);
    }
}

void CutSummaryView::compare(const Snapshot& now, const Snapshot* before) {
    for (int i = 0; i < std::ssize(measures); ++i) {
        const Measure& measure = measures[i];
        const double value = measure.of(now.summary);
        const double earlier = before ? measure.of(before->summary) : value;
        m_tiles[i].value->setText((measure.isExact(now.summary) ? ""
                                   : measure.moreIsBetter       ? "~"
                                                                : "≥ ") +
                                  measure.text(value));
        // The step from a lower limit to a true figure is no gain or loss.
        const bool compares = before && measure.isExact(before->summary) == measure.isExact(now.summary);
        if (!compares || measure.text(value) == measure.text(earlier)) {
            m_tiles[i].change->clear();
            continue;
        }
        m_tiles[i].change->setText((value > earlier ? "+" : "−") + measure.text(std::abs(value - earlier)));
        m_tiles[i].change->setToolTip("It was " + measure.text(earlier));
        setRole(m_tiles[i].change, (value > earlier) == measure.moreIsBetter ? "better" : "worse");
    }
}

}  // namespace kerf
