#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QRegularExpression>

#include <ranges>

#include "engine/base/text.h"
#include "engine/ir/graph/missing_weight.h"
#include "widgets/common/card_list.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/panels/panel.h"
#include "widgets/panels/panels.h"

namespace kerf {
namespace {

/// Takes "ids,1,128,int64" as on the command line, with or without the name, and "int64[1,128]" as the window shows it.
TensorType parseInputType(const std::string& name, std::string text) {
    if (text.starts_with(name + ',') && !parseInteger(name)) text.erase(0, name.size() + 1);
    const QRegularExpression bracketed(R"(^(\w*)\s*[\[(](.*)[\])]$)");
    const QRegularExpressionMatch match = bracketed.match(QString::fromStdString(text));
    const std::string list = match.hasMatch() ? (match.captured(2) + ',' + match.captured(1)).toStdString() : text;
    return parseShapeHints("input," + list).at("input");
}

QString hintText(const TensorType& type) {
    return shown(type.dtype == DType::Unknown ? toString(type.shape) : toString(type));
}

class ProblemsPanel final : public Panel {
public:
    explicit ProblemsPanel(Document& document) : Panel(document) {
        m_list->setEmptyText("No problems: every shape is known.");
        auto* inputs = new QWidget;
        QBoxLayout* column = makeColumn(inputs, 12, 8);
        column->addWidget(makeHeading("Input shapes"));
        column->addLayout(m_form);
        column->addWidget(
            makeLabel("As in 1,3,224,224 or int64[batch,seq]. An empty field leaves it to the net.", "muted"));
        column->addStretch();
        makeColumn(this)->addWidget(makeSplit(Qt::Horizontal, m_list, 3, makeScrollable(inputs), 2));
    }

private:
    void refresh(Document::Changes changes) override {
        if (changes & Document::GraphChange) makeFields();
        if (!(changes & Document::ShapesChange)) return;
        listProblems();
        for (const auto& [input, field] : m_fields) {
            const auto hint = now().plan.shapes.find(now().graph().values[input].source);
            const TensorType* type = now().shapes().type(input);
            showText(field, hint == now().plan.shapes.end() ? QString() : hintText(hint->second));
            field->setPlaceholderText(type ? hintText(*type) : "unknown");
            field->setToolTip(toolTipOf(shown(now().graph().values[input].source) + ": " + field->placeholderText()));
        }
    }

    void makeFields() {
        // A Caffe2 net without its init net has an input for every weight.
        constexpr size_t maxFields = 100;
        for (const auto& entry : m_fields) entry.second->blockSignals(true);  // Losing the focus would commit.
        m_fields.clear();
        while (m_form->rowCount() > 0) m_form->removeRow(0);
        for (const ValueId input : now().graph().inputs) {
            if (!now().graph().values[input].weight && m_fields.size() < maxFields) addFieldFor(input);
        }
    }

    QLineEdit* addFieldFor(ValueId input) {
        const std::string name = now().graph().values[input].source;
        QLineEdit* field = makeLineEdit("Shape of " + shown(name), "unknown");
        QLabel* label = makeLabel(fontMetrics().elidedText(shown(name), Qt::ElideMiddle, 150));
        label->setWordWrap(false);
        m_form->addRow(label, field);
        onCommit(field, [this, field, name](const std::string& text) {
            const bool valid = text.empty() || failureOf([&] { parseInputType(name, text); }).isEmpty();
            setRole(field, valid ? "" : "invalid");
            document().editPlan("Change the shape of " + shown(name), [name, text](Plan& plan) {
                plan.shapes.erase(name);
                if (!text.empty()) plan.shapes[name] = withContext(name, [&] { return parseInputType(name, text); });
            });
        });
        return m_fields[input] = field;
    }

    void listProblems() {
        const std::vector<Problem>& problems = now().shapes().problems;
        std::vector<Card> cards;
        for (const Problem& problem : problems | std::views::take(CardList::maxCards)) {
            Card& card = cards.emplace_back(Card{shown(problem.message), shown(problem.advice)});
            card.onChosen = [this, node = problem.node, value = problem.value] {
                document().select(node == noNode ? Selection{.value = value} : Selection{.ops = {node}});
            };
            if (problem.kind != Problem::Kind::UnknownInput || problem.value == noValue) continue;
            if (dynamic_cast<const MissingWeight*>(now().graph().values[problem.value].record.get())) {
                card.button = "Load…";
                card.onButton = [this] { loadInitNetInto(document(), this); };
                continue;
            }
            card.button = "Type It";
            card.onButton = [this, input = problem.value] {
                (m_fields.contains(input) ? m_fields[input] : addFieldFor(input))->setFocus();
            };
        }
        const std::vector<std::string>& warnings = now().model.warnings;
        for (const std::string& warning : warnings | std::views::take(CardList::maxCards)) {
            cards.push_back({shown(warning), "Found while reading the file"});
        }
        m_list->setCards(std::move(cards), problems.size() + warnings.size());
    }

    CardList* m_list = new CardList("Problems");
    QFormLayout* m_form = makeForm();
    std::map<ValueId, QLineEdit*> m_fields;
};

}  // namespace

QWidget* makeProblemsPanel(Document& document) { return new ProblemsPanel(document); }

}  // namespace kerf
