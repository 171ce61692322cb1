#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>

#include "engine/partition/tuning/tune.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/common/table.h"
#include "widgets/common/theme.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/panels/panel.h"
#include "widgets/panels/panels.h"

namespace kerf {
namespace {

Cell trialCell(const TuneResult& result, int row, int column) {
    const TuneTrial& trial = result.trials[row];
    Milliseconds longest{};
    for (const TuneTrial& other : result.trials) {
        longest = std::max({longest, other.predicted, other.measured.value_or(Milliseconds())});
    }
    const auto timeCell = [&](Milliseconds time) { return Cell{timeText(time), time.count(), time / longest}; };
    switch (column) {
    case 0: return {.text = shown(trial.name), .order = row, .color = row == 0 ? themeColors().good : QColor()};
    case 1: return {QString::number(trial.groups), trial.groups};
    case 2: return timeCell(trial.predicted);
    default: return trial.measured ? timeCell(*trial.measured) : Cell{.text = "not run", .color = themeColors().muted};
    }
}

class TuningPanel final : public Panel {
public:
    explicit TuningPanel(Document& document) : Panel(document) {
        m_notes->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
        const auto tune = [this] { openTuneDialog(this->document(), this); };
        QBoxLayout* column = makeColumn(this);
        column->addWidget(makeStrip({makeButton("Tune…", "Find the fastest placement", tune, "primary"), m_notes}));
        column->addWidget(m_table);
        m_table->setSelectionMode(Table::NoSelection);
        m_table->setEmptyText(
            "Tune finds the placement with the lowest latency, copies included, and keeps your pins.");
    }

private:
    void refresh(Document::Changes changes) override {
        if (!(changes & Document::CutChange)) return;
        const std::shared_ptr<const TuneResult> result = now().tuning;
        m_notes->setText(result ? noticeOf(result->notes) : QString());
        m_table->setRows(result ? int(result->trials.size()) : 0,
                         [result](int row, int column) { return trialCell(*result, row, column); });
    }

    QLabel* m_notes = makeLabel({}, "muted");
    Table* m_table =
        new Table("Trials", {{"Placement"}, {"Groups", 8, true}, {"Predicted", 20, true}, {"Measured", 20, true}});
};

}  // namespace

QWidget* makeTuningPanel(Document& document) { return new TuningPanel(document); }

}  // namespace kerf
