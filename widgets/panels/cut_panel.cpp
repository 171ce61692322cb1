#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QPushButton>
#include <QToolButton>

#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/edits.h"
#include "widgets/panels/config_form.h"
#include "widgets/panels/cut_summary.h"
#include "widgets/panels/panel.h"
#include "widgets/panels/panels.h"

namespace kerf {
namespace {

/// A part of the plan that has no field in the form.
struct Choice {
    const char* clearTitle;
    QString (*describe)(const Plan&);  ///< Empty where the plan has none of it.
    void (*clear)(Plan&);
};

constexpr Choice choices[] = {
    {"Clear the pins",
     [](const Plan& plan) { return plan.pins.empty() ? "" : countText(std::ssize(plan.pins), "op") + " pinned"; },
     [](Plan& plan) { plan.pins.clear(); }},
    {"Clear the allowed types",
     [](const Plan& plan) {
         return plan.allowedTypes.empty() ? "" : shown(fmt::format("Allowed: {}", fmt::join(plan.allowedTypes, ", ")));
     },
     [](Plan& plan) { plan.allowedTypes.clear(); }},
    {"Clear the cut edges",
     [](const Plan& plan) {
         return plan.cutEdges.empty() ? "" : countText(std::ssize(plan.cutEdges), "edge") + " cut";
     },
     [](Plan& plan) { plan.cutEdges.clear(); }},
    {"Clear the tuned placement", [](const Plan& plan) { return QString(plan.tuned.empty() ? "" : "Tuned placement"); },
     [](Plan& plan) { plan.tuned.clear(); }},
    {"Clear the pipeline",
     [](const Plan& plan) {
         return plan.pipeline.stages == 0 ? "" : countText(plan.pipeline.stages, "pipeline stage");
     },
     [](Plan& plan) { plan.pipeline = {}; }},
};

class CutPanel final : public Panel {
public:
    CutPanel(Document& document, std::function<void()> showInputShapes)
        : Panel(document), m_config(new ConfigForm(document)) {
        auto* content = new QWidget;
        QBoxLayout* column = makeColumn(content, 12, 4);
        column->addWidget(m_summary);
        m_unbounded->setAccessibleName("Unbounded input");
        m_unbounded->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
        auto* shapesRow = new QWidget;
        shapesRow->setLayout(makeRow(
            {m_unbounded, makeButton("Set Shapes…", "Type the shapes of the inputs", std::move(showInputShapes))}));
        shapesRow->layout()->setContentsMargins(0, 0, 0, 4);
        column->addWidget(shapesRow);
        for (const Choice& choice : choices) column->addWidget(makeChoiceRow(choice));
        column->addLayout(makeRow({
            makeHeading("Target"),
            nullptr,
            makeIconButton("open", "Load a rule file", [this] { loadTargetInto(this->document(), this); }),
            makeIconButton("edit", "Edit the target", [this] { openTargetEditor(this->document(), this); }),
        }));
        column->addWidget(m_target);
        column->addWidget(m_description);
        column->addSpacing(4);
        column->addLayout(makeRow({
            makeHeading("AOTConfig"),
            nullptr,
            makeIconButton("open", "Load an AOTConfig", [this] { loadConfigInto(this->document(), this); }),
            makeIconButton("save", "Save the AOTConfig", [this] { saveConfigOf(this->document(), this); }),
        }));
        column->addWidget(m_config);
        column->addStretch();
        makeColumn(this)->addWidget(makeScrollable(content));

        connect(m_target, &QComboBox::activated, this, [this] {
            const std::string name = m_target->currentText().toStdString();
            this->document().editPlan("Change the target",
                                      [name](Plan& plan) { retarget(plan, plan.targetNamed(name)); });
        });
    }

private:
    QWidget* makeChoiceRow(const Choice& choice) {
        auto* row = new QWidget;
        setRole(row, "chip");
        QLabel* label = m_choices.emplace_back(makeLabel());
        const auto clear = [this, &choice] { document().editPlan(choice.clearTitle, choice.clear); };
        row->setLayout(makeRow({label, makeIconButton("close", choice.clearTitle, clear)}));
        row->layout()->setContentsMargins(9, 0, 0, 0);
        return row;
    }

    void refresh(Document::Changes changes) override {
        m_config->refresh(changes);
        if (changes & (Document::CutChange | Document::StatusChange) && !document().isEditing()) showTarget();
        if (!(changes & Document::CutChange)) return;
        m_summary->compare(now(), document().previous().get());
        showUnboundedInput();
        for (size_t i = 0; i < m_choices.size(); ++i) {
            m_choices[i]->setText(choices[i].describe(now().plan));
            m_choices[i]->parentWidget()->setVisible(!m_choices[i]->text().isEmpty());
        }
    }

    void showUnboundedInput() {
        const std::vector<ValueId>& inputs = now().graph().inputs;
        const auto found = std::ranges::find_if(inputs, [this](ValueId input) {
            const TensorType* type = now().shapes().type(input);
            return type && !boundsOf(type->shape);
        });
        m_unbounded->parentWidget()->setVisible(found != inputs.end());
        if (found == inputs.end()) return;
        const QString name = fontMetrics().elidedText(shown(now().graph().values[*found].source), Qt::ElideMiddle, 110);
        m_unbounded->setText("The size of \"" + name + "\" has no bound.");
    }

    void showTarget() {
        const Target& target = now().plan.target;
        QStringList names;
        for (const std::string& name : m_builtInNames) names << shown(name);
        for (const Target& other : now().plan.otherTargets) names << shown(other.name);
        names << shown(target.name);
        names.removeDuplicates();
        m_target->clear();
        m_target->addItems(names);
        m_target->setCurrentText(shown(target.name));
        // The first sentence says what it is; the rest is for whoever points at it.
        const QString description = shown(target.description);
        m_description->setText(description.section(". ", 0, 0));
        m_description->setToolTip(toolTipOf(description));
        m_description->setVisible(!description.isEmpty());
    }

    const std::vector<std::string> m_builtInNames = targetNames();
    CutSummaryView* m_summary = new CutSummaryView;
    QLabel* m_unbounded = makeLabel({}, "warning");
    std::vector<QLabel*> m_choices;
    QComboBox* m_target = makeComboBox("Target");
    QLabel* m_description = makeLabel({}, "muted");
    ConfigForm* m_config;
};

}  // namespace

QWidget* makeCutPanel(Document& document, std::function<void()> showInputShapes) {
    return new CutPanel(document, std::move(showInputShapes));
}

}  // namespace kerf
