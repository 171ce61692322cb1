#include "widgets/panels/cut_summary.h"

#include <QGridLayout>
#include <QLabel>

#include "engine/api/snapshot.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"

namespace kerf {
namespace {

struct Reading {
    QString text;
    double value;
    bool isComparable = true;  ///< A step to or from a mere limit is no gain or loss.
};

struct Measure {
    const char* name;
    const char* toolTip;
    bool moreIsBetter;
    Reading (*of)(const CutSummary&);
    QString (*changeText)(double);
};

constexpr Measure measures[] = {
    {"Group count", "Parts of the net that run one after another", false,
     [](const CutSummary& summary) {
         return Reading{QString::number(summary.groups.size()), double(summary.groups.size())};
     },
     numberText},
    {"FLOPs offloaded", "The share of the arithmetic that leaves the CPU", true,
     [](const CutSummary& summary) {
         const Share& share = summary.offloadedFlopsShare;
         return Reading{shown(formatShare(share, Charset::Unicode)), share.value, share.low == share.high};
     },
     shareText},
    {"Bytes crossing", "Tensors that one group makes and another reads", false,
     [](const CutSummary& summary) {
         const Estimate& bytes = summary.boundaryBytes;
         return Reading{bytesText(bytes), bytes.value, !bytes.isUnlimited};
     },
     [](double bytes) { return bytesText({bytes}); }},
    {"Estimated time", "A roofline estimate from the target's figures, with copies. Profile to measure it.", false,
     [](const CutSummary& summary) {
         const Estimate time = summary.timeEstimate();
         return Reading{timeEstimateText(time), time.value, !time.isUnlimited};
     },
     [](double milliseconds) { return timeText(Milliseconds(milliseconds)); }},
};

}  // namespace

CutSummaryView::CutSummaryView() : m_assumed(makeLabel({}, "muted")) {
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
    m_assumed->setAccessibleName("Assumed sizes");
    grid->addWidget(m_assumed, grid->rowCount(), 0, 1, 2);
}

void CutSummaryView::compare(const Snapshot& now, const Snapshot* before) {
    const AssumedSizes& sizes = now.shapes().assumedSizes;
    const bool hasSameSizes = before && before->shapes().assumedSizes == sizes;
    for (int i = 0; i < std::ssize(measures); ++i) {
        const Measure& measure = measures[i];
        const Reading reading = measure.of(now.summary);
        const Reading earlier = before ? measure.of(before->summary) : reading;
        const bool restsOnSizes = &measure != measures;
        m_tiles[i].value->setText(reading.text);
        if (!reading.isComparable || !earlier.isComparable || (restsOnSizes && !hasSameSizes) ||
            measure.changeText(reading.value) == measure.changeText(earlier.value)) {
            m_tiles[i].change->clear();
            continue;
        }
        const bool grew = reading.value > earlier.value;
        m_tiles[i].change->setText((grew ? "+" : "−") + measure.changeText(std::abs(reading.value - earlier.value)));
        m_tiles[i].change->setToolTip("It was " + earlier.text);
        setRole(m_tiles[i].change, grew == measure.moreIsBetter ? "better" : "worse");
    }
    m_assumed->setText(shown(describeAssumedSizes(sizes)));
    m_assumed->setVisible(!sizes.empty());
}

}  // namespace kerf
