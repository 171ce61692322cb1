#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>

#include "app/gui/commands.h"
#include "engine/api/model_io.h"
#include "engine/transform/converter.h"
#include "engine/transform/diff_runs.h"
#include "engine/transform/save_gate.h"
#include "engine/transform/surgery.h"
#include "widgets/common/controls.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/net_edits.h"
#include "widgets/document/runs.h"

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
                   editNet(document, "Rename", [&](const Snapshot&) {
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
                   editNet(document, "Change " + shown(key), [&](const Snapshot&) {
                       return text.empty() ? removeAttribute(before->model, id, key)
                                           : setAttribute(before->model, id, key, text);
                   });
               });
}

/// A command that edits the net from the selection.
std::function<void(Workbench&)> editing(const char* title, Model (*edit)(const Snapshot&, const Document&)) {
    return [title, edit](Workbench& workbench) {
        Document& document = workbench.document();
        document.attempt([&] { editNet(document, title, [&](const Snapshot& now) { return edit(now, document); }); });
    };
}

void saveSelection(Workbench& workbench) {
    Document& document = workbench.document();
    const SnapshotPtr snapshot = document.snapshot();
    const std::vector<NodeId> ops = document.selection().ops;
    const Path path = askNetToSave(workbench.document(), &workbench, "Save the Selection as a Net", "_part");
    if (path.empty()) return;
    const auto notes = std::make_shared<std::vector<std::string>>();
    const auto work = [=](const Progress& progress) {
        const Model part = extractOps(snapshot->model, snapshot->shapes(), ops);
        saveModel(part, path, progress);
        *notes = unknownRankWarnings(part);
    };
    document.write(path, work, notes);
}

void convert(Workbench& workbench) {
    Document& document = workbench.document();
    const Path path =
        askFileToSave(&workbench, "Convert to ONNX", "ONNX (*.onnx)", besideNet(document, document.name() + ".onnx"));
    if (path.empty()) return;
    const auto notes = std::make_shared<std::vector<std::string>>();
    document.write(
        path,
        [path, notes, snapshot = document.snapshot(),
         threads = document.runSettings().options.threads](const Progress& progress) {
            const Conversion conversion = conversionTargetOf(snapshot->model)
                                              ->find<Converter>()
                                              ->convert(snapshot->model, snapshot->plan.shapes, progress);
            const Verification verification = verifyNets(snapshot->model, conversion.model,
                                                         {.shapes = snapshot->plan.shapes, .run = {threads}}, progress);
            require(verification.outcome != Verification::Outcome::Failed, "Nothing was written. {}",
                    toString(verification));
            if (verification.outcome != Verification::Outcome::Passed)
                requireSourceKept(snapshot->model, path, verification.reason);
            saveModel(conversion.model, path, progress);
            *notes = conversion.notes;
            notes->insert(notes->begin(), toString(verification));
        },
        notes);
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
    commands.add(menu, {"Convert to ONNX…", {}, convert, [](const Document& document) {
                            return conversionTargetOf(document.now().model) != nullptr;
                        }});
}

void findDifferenceFromCpu(Document& document) {
    document.jobs().start("Comparing with the CPU",
                          [&document, snapshot = document.snapshot(),
                           settings = document.runSettings()](const Progress& progress) -> Jobs::Delivery {
                              const GraphPtr& graph = snapshot->model.graph;
                              const RunDiff found =
                                  diffRuns({graph, {}, {.threads = settings.options.threads}},
                                           {graph, scheduleFor(*snapshot, settings), settings.options}, nullptr,
                                           {.samples = {inputsFor(*snapshot, settings)}}, 0, progress);
                              return [&document, snapshot, found] {
                                  if (snapshot != document.snapshot()) return;
                                  if (found.divergence) document.select({.value = found.divergence->before});
                                  const bool agrees = found.verdict.outcome == Verdict::Outcome::Passed;
                                  Q_EMIT document.noticed(agrees ? "Every tensor agrees with the CPU's in fp32."
                                                                 : shown(toString(found)));
                              };
                          });
}

}  // namespace kerf
