#include <QCheckBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QSpinBox>

#include "engine/api/lookup.h"
#include "engine/api/tune.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/edits.h"

namespace kerf {
namespace {

QLineEdit* makeTensorField(const QString& name, const Graph& graph) {
    QStringList names;
    for (const Value& value : graph.values) {
        if (!value.weight) names << shown(value.name);
    }
    QLineEdit* field = makeLineEdit(name, "a tensor's name");
    setSuggestions(field, names);
    return field;
}

ValueId valueNamedIn(const QLineEdit* field, const Graph& graph) {
    return tensorNamed(graph, field->text().trimmed().toStdString());
}

}  // namespace

void openTuneDialog(Document& document, QWidget* parent) {
    const Plan& plan = document.now().plan;
    // A target that stands for no hardware has no cost to tune by, unless there is nothing else.
    const bool preferDevices = plan.target.name == "generic" || plan.target.name == "any";
    QBoxLayout* column = makeColumn(nullptr, 0, 8);
    std::vector<std::pair<QCheckBox*, Target>> choices;
    for (const Target& target : placesFor(document)) {
        auto* box = new QCheckBox(menuText(shown(target.name)));
        box->setAccessibleName(shown(target.name));
        box->setToolTip(toolTipOf(shown(target.description)));
        box->setChecked(target.name == hostDevice ||
                        target.name == (preferDevices ? defaultDevice()->name() : plan.target.name));
        column->addWidget(box);
        choices.emplace_back(box, target);
    }
    openDialog(parent, "Tune",
               "Finds the placement with the lowest latency on these devices, copies included. Pins and blocks are "
               "kept. Costs are measured if every device is on this machine, and estimated otherwise.",
               column, "Tune", [&document, choices] {
                   TuneOptions options{.run = document.runSettings().options, .inputs = document.runSettings().inputs};
                   for (const auto& [box, target] : choices) {
                       if (box->isChecked()) options.devices.push_back(target);
                   }
                   require(options.devices.size() >= 2, "Choose two devices or more.");
                   document.editInBackground("Tune", [options](const Snapshot& base, const Progress& progress) {
                       return tuneNet(base, options, progress);
                   });
               });
}

void openSplitDialog(Document& document, QWidget* parent) {
    constexpr int64_t megabyte = 1'000'000;
    const Pipeline& present = document.now().plan.pipeline;
    QSpinBox* stages = makeSpinBox("Stages", 2, 1024);
    stages->setValue(present.stages);
    QSpinBox* memory = makeSpinBox("Memory for each", 0, INT_MAX, "as the target has");
    memory->setSuffix(" MB");
    memory->setValue(int(present.memoryBytes / megabyte));
    openDialog(parent, "Split into Stages",
               "Cuts the net into pipeline stages that take about the same time, with few bytes crossing.",
               makeFields({stages, memory}), "Split", [&document, stages, memory] {
                   const Pipeline pipeline{stages->value(), memory->value() * megabyte};
                   document.editPlan("Split into " + countText(pipeline.stages, "stage"),
                                     [pipeline](Plan& plan) { plan.pipeline = pipeline; });
               });
}

void openSelectScopeDialog(Document& document, QWidget* parent) {
    const Graph& graph = document.now().graph();
    std::set<std::string_view> scopes;
    for (int node = 0; node < std::ssize(graph.nodes); ++node) {
        const std::string_view label = graph.label(NodeId(node));
        for (size_t end = label.find('/', 1); end != label.npos; end = label.find('/', end + 1))
            scopes.insert(label.substr(0, end));
    }
    QStringList names;
    for (const std::string_view scope : scopes) names << shown(scope);
    QLineEdit* field = makeLineEdit("Scope", names.value(0));
    setSuggestions(field, names);
    openDialog(parent, "Select Scope", "Selects the ops whose names lie under a scope.", makeFields({field}), "Select",
               [&document, field] {
                   const std::string scope = field->text().trimmed().toStdString();
                   std::vector<NodeId> ops = opsInScope(document.now().graph(), scope);
                   require(!ops.empty(), "No op lies under \"{}\".", scope);
                   document.selectOps(std::move(ops));
               });
}

void openSelectBetweenDialog(Document& document, QWidget* parent) {
    QLineEdit* from = makeTensorField("From", document.now().graph());
    QLineEdit* to = makeTensorField("To", document.now().graph());
    if (const Selection& selection = document.selection(); selection.value != noValue && !selection.nested) {
        from->setText(shown(document.now().graph().values[selection.value].name));
    }
    openDialog(parent, "Select Between Tensors", "Selects every op on a path from one tensor to the other.",
               makeFields({from, to}), "Select", [&document, from, to] {
                   const Graph& graph = document.now().graph();
                   const ValueId first = valueNamedIn(from, graph);
                   std::vector<NodeId> ops = opsBetween(graph, first, valueNamedIn(to, graph));
                   require(!ops.empty(), "No path joins these tensors.");
                   document.selectOps(std::move(ops));
               });
}

}  // namespace kerf
