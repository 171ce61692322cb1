#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QLabel>
#include <QPushButton>
#include <QScopedValueRollback>
#include <QSpinBox>

#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/common/table.h"
#include "widgets/common/theme.h"
#include "widgets/document/runs.h"
#include "widgets/panels/panel.h"
#include "widgets/panels/panels.h"
#include "widgets/profile/profile_chart.h"

namespace kerf {
namespace {

/// As a share of the median.
constexpr double unsteadySpread = 0.25;

enum Column { Name, Detail, DeviceName, Time, Share, Change };

Cell changeCell(const ProfileRow& row) {
    if (!row.before) return {.text = "new", .order = row.time.count(), .color = themeColors().muted};
    const Milliseconds change = row.time - *row.before;
    if (change.count() == 0) return {.order = 0};
    return {.text = (change.count() > 0 ? "+" : "−") + timeText(abs(change)),
            .order = change.count(),
            .color = change.count() > 0 ? themeColors().bad : themeColors().good,
            .toolTip = "It took " + timeText(*row.before)};
}

Cell cellOf(const ProfileRow& row, int column, Milliseconds sum, Milliseconds slowest) {
    const double seconds = row.time.count() / 1000;
    switch (column) {
    case Name: return {.text = nameOf(row), .swatch = colorOf(row)};
    case Detail: return {.text = shown(row.detail), .color = themeColors().muted};
    case DeviceName: return {shown(shortDeviceName(row.device))};
    case Time:
        return {.text = timeText(row.time),
                .order = seconds,
                .toolTip = row.flops.value > 0 && seconds > 0
                               ? amountText(row.flops * Estimate{1 / seconds}) + " FLOPs a second"
                               : ""};
    case Share: return seconds > 0 ? Cell{shareText(row.time / sum), seconds, row.time / slowest} : Cell{.order = 0};
    default: return changeCell(row);
    }
}

class ProfilePanel final : public Panel {
public:
    explicit ProfilePanel(Document& document) : Panel(document), m_chart(new ProfileChart(document)) {
        m_threads->setPrefix("Threads: ");
        m_device->setSizeAdjustPolicy(QComboBox::AdjustToContents);
        m_baseline->setSizeAdjustPolicy(QComboBox::AdjustToContents);
        m_total->setAccessibleName("Total time");
        m_total->setWordWrap(false);
        m_details->setAccessibleName("Profile details");
        m_warning->setAccessibleName("Profile warning");
        auto* remarks = new QWidget;
        remarks->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
        QBoxLayout* lines = makeColumn(remarks);
        for (QLabel* line : {m_details, m_warning}) {
            line->setWordWrap(false);
            line->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
            lines->addWidget(line);
        }

        const auto start = [this] { startProfile(this->document()); };
        m_result = makeStrip({m_total, remarks, m_devicesShown, m_baseline});
        m_result->layout()->setContentsMargins(10, 5, 8, 6);
        m_result->layout()->setSpacing(12);
        QBoxLayout* column = makeColumn(this);
        column->addWidget(makeStrip({makeButton("Profile", "Time the net and each op", start, "primary"), m_device,
                                     m_threads, m_precision, nullptr, m_breakdown, m_view}));
        column->addWidget(m_result);
        column->addWidget(makeSplit(Qt::Horizontal, m_table, 11, m_chart, 9), 1);

        for (QComboBox* box : {m_device, m_precision})
            connect(box, &QComboBox::activated, this, [this] { applySettings(); });
        connect(m_threads, &QSpinBox::valueChanged, this, [this] { applySettings(); });
        for (QComboBox* box : {m_baseline, m_breakdown})
            connect(box, &QComboBox::activated, this, [this] { showRun(); });
        connect(m_view, &QComboBox::activated, this, [this] { showChart(); });
        m_devicesShown->setAccessibleName(m_devicesShown->text());
        m_devicesShown->setToolTip("Outline the picture by where this profile ran each op, in place of the cut");
        connect(m_devicesShown, &QCheckBox::clicked, &document, &Document::setShowsProfileDevices);
        connect(m_table, &Table::chosen, this, [this] { selectChosenRows(); });
    }

private:
    void refresh(Document::Changes changes) override {
        if (changes & Document::SettingsChange) showSettings();
        if (changes & Document::ProfileChange) {
            listBaselines();
            showRun();
        }
        if (changes & Document::CutChange) showHeadline();
        if (changes & Document::SelectionChange) followSelection();
    }

    void showSettings() {
        const RunSettings& settings = document().runSettings();
        m_device->clear();
        m_device->addItem("As cut", QString());
        for (const std::string& device : document().devices())
            m_device->addItem("All on " + shown(device), shown(device));
        m_device->setCurrentIndex(std::max(0, m_device->findData(shown(settings.device))));
        const QSignalBlocker blocker(m_threads);
        m_threads->setValue(settings.options.threads);
        m_precision->setCurrentIndex(int(settings.options.precision));
    }

    void applySettings() {
        document().setRunSettings({m_device->currentData().toString().toStdString(),
                                   {m_threads->value(), Precision(m_precision->currentIndex())},
                                   document().runSettings().inputs});
    }

    void listBaselines() {
        const QString chosen = m_baseline->currentText();
        m_baselines = {nullptr};
        m_baseline->clear();
        m_baseline->addItem("No comparison");
        for (int i = 0; i < std::ssize(document().profiles()); ++i) {
            const ProfileRunPtr& run = document().profiles()[i];
            if (run == document().profile()) continue;
            m_baselines.insert(m_baselines.begin() + 1, run);
            m_baseline->insertItem(1, "Against " + document().profileLabel(i));
        }
        m_baseline->setCurrentText(chosen);
    }

    ProfileRunPtr baseline() const { return m_baselines[m_baseline->currentIndex()]; }

    void showRun() {
        const ProfileRunPtr run = document().profile();
        for (QWidget* widget : std::initializer_list<QWidget*>{m_result, m_chart, m_breakdown, m_view})
            widget->setVisible(bool(run));
        m_baseline->setVisible(run && m_baselines.size() > 1);

        const auto breakdown = Breakdown(m_breakdown->currentIndex());
        std::vector<ProfileRow> rows = run ? rowsOf(*run, breakdown) : std::vector<ProfileRow>();
        if (run && baseline()) compareRows(rows, rowsOf(*baseline(), breakdown));
        Milliseconds sum{};
        for (const ProfileRow& row : rows) sum += row.time;
        m_rows = std::make_shared<const std::vector<ProfileRow>>(std::move(rows));
        m_table->setRows(int(m_rows->size()), [rows = m_rows, sum](int row, int column) {
            return cellOf((*rows)[row], column, sum, rows->front().time);
        });
        m_table->setEmptyText(run ? "No op of a nested net was timed."
                                  : "Profile runs the net until its time is stable, and times every op.\nRun > Import "
                                    "Profile shows the times of another runtime or machine.");
        m_table->setColumnHidden(Change, !baseline());
        showHeadline();
        showChart();
        followSelection();
    }

    void showChart() { m_chart->showView(ProfileChart::View(m_view->currentIndex()), document().profile(), *m_rows); }

    void showHeadline() {
        const ProfileRunPtr run = document().profile();
        if (!run) return;
        const TimeStats& total = run->profile.total;
        QStringList parts;
        QStringList warnings;
        if (!run->isImported && run->snapshot->plan != now().plan) warnings << "Measured before the last edit";
        if (!run->notes.empty()) warnings << shown(run->notes[0]);
        if (const auto count = std::ssize(run->profile.unmatched)) warnings << countText(count, "step") + " unplaced";
        if (!run->isImported && total.spread > unsteadySpread * total.median)
            warnings << "The times vary widely; the machine may be busy";
        m_warning->setText(warnings.join(" · "));
        m_devicesShown->setVisible(run->isImported);
        m_devicesShown->setChecked(document().showsProfileDevices());
        m_warning->setVisible(!warnings.empty());
        if (baseline()) parts << "was " + timeText(baseline()->profile.total.median);
        parts << QString("median of %1 %2 %3")
                     .arg(countText(total.runs, "run"), run->isImported ? "in" : "on", shown(run->source));
        if (total.runs > 1) parts << "spread " + timeText(total.spread) << "p95 " + timeText(total.p95);
        Milliseconds sum{};
        for (const TimedStep& step : run->profile.steps) sum += step.time;
        parts << "steps sum to " + timeText(sum);
        if (run->profile.setup.count() > 0) parts << "set-up " + timeText(run->profile.setup);
        for (const auto& [name, value] : run->profile.conditions) {
            if (name.starts_with("error")) parts << shown(name + ' ' + value);
        }
        m_total->setText(timeText(total.median));
        m_details->setText(parts.join(" · "));
        parts << warnings;
        for (const auto& [name, value] : run->profile.conditions) parts << shown(name) + ": " + shown(value);
        m_result->setToolTip(toolTipOf(parts.join('\n')));
    }

    void selectChosenRows() {
        std::vector<NodeId> ops;
        for (const int row : m_table->chosenRows()) std::ranges::copy((*m_rows)[row].ops, std::back_inserter(ops));
        const QScopedValueRollback choosing(m_choosing, true);
        document().selectOps(std::move(ops));
    }

    void followSelection() {
        m_chart->followSelection();
        if (m_choosing) return;
        std::vector<int> chosen;
        for (int row = 0; row < std::ssize(*m_rows); ++row) {
            if (touchesSelection(document(), (*m_rows)[row].ops)) chosen.push_back(row);
        }
        m_table->choose(chosen);
    }

    QComboBox* m_device = makeComboBox("Run on");
    QSpinBox* m_threads = makeSpinBox("Threads", 0, 1024, "All threads");
    QComboBox* m_precision = makeComboBox("Precision", {"fp32", "tf32", "bf16", "fp16"});
    QComboBox* m_baseline = makeComboBox("Compare with");
    QComboBox* m_breakdown =
        makeComboBox("Rows", {"By op", "By type", "By scope", "By group", "By kernel", "Nested ops"});
    QComboBox* m_view = makeComboBox("Chart", {"Slowest", "Timeline", "Roofline", "Memory", "Batch sizes", "Threads"});
    QLabel* m_total = makeLabel({}, "figure");
    QLabel* m_details = makeLabel({}, "muted");
    QLabel* m_warning = makeLabel({}, "warning");
    QCheckBox* m_devicesShown = new QCheckBox("Show its devices");
    QWidget* m_result;
    Table* m_table = new Table("Op times", {{"Name"},
                                            {"Kind", 10, false, true},
                                            {"Device", 6, false, true},
                                            {"Time", 7, true},
                                            {"Share", 7, true},
                                            {"Change", 8, true}});
    ProfileChart* m_chart;
    std::vector<ProfileRunPtr> m_baselines;  ///< As m_baseline lists them.
    std::shared_ptr<const std::vector<ProfileRow>> m_rows;
    bool m_choosing = false;
};

}  // namespace

QWidget* makeProfilePanel(Document& document) { return new ProfilePanel(document); }

}  // namespace kerf
