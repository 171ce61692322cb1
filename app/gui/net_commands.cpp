#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>

#include "app/gui/commands.h"
#include "engine/api/convert.h"
#include "engine/api/diff.h"
#include "engine/api/net_edits.h"
#include "engine/transform/surgery.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/edits.h"

namespace kerf {
namespace {

bool hasOneOp(const Document& document) {
    return document.selection().ops.size() == 1 && !document.selection().nested &&
           document.selection().value == noValue;
}

bool hasTensor(const Document& document) {
    return document.selection().value != noValue && !document.selection().nested;
}

bool isOutputSelected(const Document& document) {
    return std::ranges::count(document.now().graph().outputs, selectedEdge(document)) > 0;
}

void rename(Workbench& workbench) {
    Document& document = workbench.document();
    const Selection selection = document.selection();
    const Graph& graph = document.now().graph();
    const bool isTensor = hasTensor(document);
    QLineEdit* name = makeLineEdit("Name", {});
    name->setText(shown(isTensor ? graph.values[selection.value].source : graph.nodes[selection.ops[0]].name));
    name->selectAll();
    openDialog(&workbench, "Rename",
               isTensor ? "The ops that read the tensor follow." : "The op's outputs keep their names.",
               makeFields({name}), "Rename", [&document, selection, isTensor, name, before = document.snapshot()] {
                   const std::string text = name->text().trimmed().toStdString();
                   applySurgery(document, "Rename", [&](const Snapshot&) {
                       return isTensor ? renameTensor(before->model, selection.value, text)
                                       : renameOp(before->model, selection.ops[0], text);
                   });
               });
}

void changeAttribute(Workbench& workbench) {
    Document& document = workbench.document();
    const SnapshotPtr before = document.snapshot();
    const NodeId id = document.selection().ops[0];
    QComboBox* name = makeComboBox("Attribute");
    name->setEditable(true);
    name->setInsertPolicy(QComboBox::NoInsert);
    QLineEdit* value = makeLineEdit("Value", "empty removes it");
    QObject::connect(name, &QComboBox::currentTextChanged, value, [before, id, value](const QString& text) {
        const Attribute* attribute = before->graph().nodes[id].attribute(text.toStdString());
        value->setText(attribute ? shown(toString(*attribute)) : QString());
    });
    for (const Attribute& attribute : before->graph().nodes[id].attributes) name->addItem(shown(attribute.name));
    openDialog(&workbench, "Change an Attribute",
               "Of " + shown(before->graph().describe(id)) + ". Give a number, a list such as 1, 2 or a word.",
               makeFields({name, value}), "Change", [&document, before, id, name, value] {
                   const std::string key = name->currentText().trimmed().toStdString();
                   const std::string text = value->text().trimmed().toStdString();
                   applySurgery(document, "Change " + shown(key), [&](const Snapshot&) {
                       return text.empty() ? removeAttribute(before->model, id, key)
                                           : setAttribute(before->model, id, key, text);
                   });
               });
}

/// A command that edits the net from the selection.
std::function<void(Workbench&)> editing(const char* title, Model (*edit)(const Snapshot&, const Document&)) {
    return [title, edit](Workbench& workbench) {
        Document& document = workbench.document();
        document.attempt(
            [&] { applySurgery(document, title, [&](const Snapshot& now) { return edit(now, document); }); });
    };
}

void saveSelection(Workbench& workbench) {
    Document& document = workbench.document();
    const SnapshotPtr snapshot = document.snapshot();
    const std::vector<NodeId> ops = document.selection().ops;
    const Path path = askNetToSave(workbench.document(), &workbench, "Save the Selection as a Net", "_part");
    if (path.empty()) return;
    document.writeWithNotes(path, [=](const Progress& progress) {
        return saveEditedNet(extractOps(snapshot->model, snapshot->shapes(), ops), path, progress).warnings;
    });
}

void convert(Workbench& workbench) {
    Document& document = workbench.document();
    const SnapshotPtr snapshot = document.snapshot();
    const Dialect& target = *conversionTargetOf(snapshot->model);
    const Path path = askNetToSave(document, &workbench, "Convert to " + shown(target.name()), {}, target);
    if (path.empty()) return;
    document.writeWithNotes(path, [path, snapshot, settings = document.runSettings()](const Progress& progress) {
        ConvertResult result = convertNet(snapshot->model, {path, checksFor(*snapshot, settings, progress)}, progress);
        if (result.verification) result.notes.insert(result.notes.begin(), toString(*result.verification));
        return result.notes;
    });
}

}  // namespace

void addSurgeryCommands(NetCommands& commands, QMenu* menu) {
    commands.add(menu, {"Rename…", Qt::Key_F2, rename,
                        [](const Document& document) { return hasOneOp(document) || hasTensor(document); }});
    commands.add(menu, {"Change an Attribute…", {}, changeAttribute, hasOneOp});
    commands.add(menu, {.text = "Mark as Output",
                        .run = editing("Change the outputs",
                                       [](const Snapshot& now, const Document& document) {
                                           const ValueId value = selectedEdge(document);
                                           return isOutputSelected(document)
                                                      ? unmarkOutput(now.model, value)
                                                      : markOutput(now.model, now.shapes(), value);
                                       }),
                        .isEnabled = [](const Document& document) { return selectedEdge(document) != noValue; },
                        .textFor =
                            [](const Document& document) {
                                return isOutputSelected(document) ? "Unmark as Output" : "Mark as Output";
                            }});
    commands.add(menu, {"Bypass Op",
                        {},
                        editing("Bypass an op",
                                [](const Snapshot& now, const Document& document) {
                                    return bypassOp(now.model, document.selection().ops[0]);
                                }),
                        hasOneOp});
    commands.add(menu, {"Save Selection as a Net…", {}, saveSelection, hasSelectedOps});
}

void addWholeNetCommands(NetCommands& commands, QMenu* menu) {
    commands.add(
        menu, {"Write the Input Shapes into the Net",
               {},
               editing("Write the input shapes",
                       [](const Snapshot& now, const Document&) { return setInputShapes(now.model, now.plan.shapes); }),
               [](const Document& document) { return !document.now().plan.shapes.empty(); }});
    commands.add(menu, {"Convert…",
                        {},
                        convert,
                        [](const Document& document) { return conversionTargetOf(document.now().model) != nullptr; },
                        [](const Document& document) {
                            return "Convert to " + shown(conversionTargetOf(document.now().model)->name()) + "…";
                        }});
}

void findDifferenceFromCpu(Document& document) {
    const auto work = [&document, snapshot = document.snapshot(),
                       settings = document.runSettings()](const Progress& progress) -> Jobs::Delivery {
        const DiffRequest request{.before = snapshot->model,
                                  .after = snapshot->model,
                                  .inputs = {.samples = {inputsFor(*snapshot, settings, progress)}},
                                  .afterSchedule = scheduleFor(*snapshot, settings),
                                  .options = settings.options};
        return [&document, snapshot, found = compareRuns(request, nullptr, progress)] {
            if (snapshot != document.snapshot()) return;
            if (found.divergence) document.select({.value = found.divergence->before});
            const bool agrees = found.verdict.outcome == Verdict::Outcome::Passed;
            Q_EMIT document.noticed(agrees ? "Every tensor agrees with the CPU's in fp32." : shown(toString(found)));
        };
    };
    document.jobs().start("Comparing with the CPU", work);
}

}  // namespace kerf
