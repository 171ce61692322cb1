#include <QBoxLayout>
#include <QLabel>
#include <QMenu>
#include <QPushButton>

#include "engine/runtime/npy.h"
#include "widgets/common/controls.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/common/table.h"
#include "widgets/common/theme.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/runs.h"
#include "widgets/panels/panel.h"
#include "widgets/panels/panels.h"

namespace kerf {
namespace {

Cell valueCell(const RunResult& activations, int row, int column) {
    const TensorSummary& summary = activations.summaries[row];
    const TensorStatistics& statistics = summary.statistics;
    const auto numberCell = [&](double number) {
        return statistics.finite ? Cell{numberText(number), number} : Cell();
    };
    const int64_t notFinite = statistics.nans + statistics.infinities;
    const QColor color = notFinite ? themeColors().bad : QColor();
    switch (column) {
    case 0: return {.text = shown(summary.name), .color = color};
    case 1: return {shown(toString(summary.type)), double(activations.values[summary.value].size())};
    case 2: return numberCell(statistics.lowest);
    case 3: return numberCell(statistics.highest);
    case 4: return numberCell(statistics.mean);
    default: return {.text = notFinite ? QString::number(notFinite) : "", .order = notFinite, .color = color};
    }
}

class ValuesPanel final : public Panel {
public:
    explicit ValuesPanel(Document& document) : Panel(document) {
        QPushButton* inputs = makeButton("Inputs  ", "Choose what the net runs on, here and in the profile", [] {});
        inputs->setAccessibleName("Inputs");
        auto* menu = new QMenu(this);
        menu->addAction("From a .npy File or an Image…", this, [this] { openInputDialog(this->document(), this); });
        menu->addAction("From a Folder of .npy Files…", this, [this] { loadFolder(); });
        menu->addAction("Drawn at Random", this, [this] { runOnInputs(this->document(), {}); });
        inputs->setMenu(menu);
        m_firstNaN = makeButton("First NaN", "Go to the first tensor that holds a NaN or an infinity", [this] {
            this->document().select({.value = firstNotFinite(this->document().activations()->summaries)->value});
        });
        m_status->setAccessibleName("Values status");
        m_status->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
        const auto run = [this] { startCapture(this->document()); };

        QBoxLayout* column = makeColumn(this);
        column->addWidget(makeStrip(
            {makeButton("Run", "Run once and keep every value", run, "primary"), inputs, m_status, m_firstNaN}));
        column->addWidget(m_table);
        m_table->setSelectionMode(Table::SingleSelection);
        m_table->setEmptyText("Run the net, then click any edge to see what flowed through it.");
        connect(m_table, &Table::chosen, this, [this] {
            for (const int row : m_table->chosenRows()) this->document().select({.value = m_rows[row]});
        });
    }

private:
    void loadFolder() {
        const Path folder = askFolder(this, "Load Inputs");
        if (!folder.empty()) document().attempt([&] { runOnInputs(document(), readTensorFolder(folder)); });
    }

    void refresh(Document::Changes changes) override {
        const std::shared_ptr<const RunResult> activations = document().activations();
        if (changes & Document::ValuesChange) {
            m_rows.clear();
            for (const TensorSummary& summary : activations ? activations->summaries : std::span<const TensorSummary>())
                m_rows.push_back(summary.value);
            m_table->setRows(int(m_rows.size()),
                             [activations](int row, int column) { return valueCell(*activations, row, column); });
            m_firstNaN->setEnabled(activations && firstNotFinite(activations->summaries));
        }
        if (changes & (Document::ValuesChange | Document::SettingsChange)) showStatus(activations.get());
        if (changes & (Document::ValuesChange | Document::SelectionChange)) {
            const Selection& selection = document().selection();
            const auto found = std::ranges::find(m_rows, selection.nested ? noValue : selection.value);
            m_table->choose(found == m_rows.end() ? std::vector<int>() : std::vector{int(found - m_rows.begin())});
        }
    }

    void showStatus(const RunResult* activations) {
        const NamedTensors& given = document().runSettings().inputs;
        QString text =
            given.empty() ? "Inputs are drawn at random." : countText(std::ssize(given), "input") + " loaded.";
        if (activations) {
            const auto count = std::ranges::count_if(
                activations->summaries, [](const TensorSummary& summary) { return !summary.statistics.allFinite(); });
            text += count == 0 ? " Every value is finite." : " NaN or infinity in " + countText(count, "tensor") + '.';
        }
        m_status->setText(text);
    }

    std::vector<ValueId> m_rows;
    QLabel* m_status = makeLabel({}, "muted");
    QPushButton* m_firstNaN;
    Table* m_table = new Table("Values", {{"Tensor"},
                                          {"Type"},
                                          {"Lowest", 9, true},
                                          {"Highest", 9, true},
                                          {"Mean", 10, true, true},
                                          {"Not finite", 10, true}});
};

}  // namespace

QWidget* makeValuesPanel(Document& document) { return new ValuesPanel(document); }

}  // namespace kerf
