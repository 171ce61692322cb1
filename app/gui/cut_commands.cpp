#include "app/gui/commands.h"
#include "engine/api/profile.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/edits.h"

namespace kerf {
namespace {

/// The type of the selected ops, if they are all of one.
const std::string* selectedType(const Document& document) {
    const std::vector<NodeId>& ops = document.selection().ops;
    const std::vector<Node>& nodes = document.now().graph().nodes;
    const bool alike = std::ranges::all_of(ops, [&](NodeId node) { return nodes[node].type == nodes[ops[0]].type; });
    return !ops.empty() && alike ? &nodes[ops[0]].type : nullptr;
}

bool isEdgeCut(const Document& document) {
    return document.now().plan.cutEdges.contains(document.now().graph().values[selectedEdge(document)].name);
}

std::vector<int> selectedGroups(const Document& document) {
    std::set<int> groups;
    for (const NodeId node : document.selection().ops) groups.insert(document.now().cut->groupOf[node]);
    return {groups.begin(), groups.end()};
}

void pinSelection(Document& document, const std::string& device) {
    applyEdit(document, [&](const Snapshot& now) {
        return pinOps(now.partitioner, now.plan, document.selection().ops, now.plan.targetNamed(device));
    });
}

/// A command that makes an edit from the selection.
std::function<void(Workbench&)> editing(Edit (*make)(const Snapshot&, const Document&)) {
    return [make](Workbench& workbench) {
        applyEdit(workbench.document(), [&](const Snapshot& now) { return make(now, workbench.document()); });
    };
}

void addPinCommands(NetCommands& commands, QMenu* menu) {
    commands.add(menu, {.text = "Pin to CPU",
                        .keys = QKeySequence("Ctrl+1"),
                        .run = [](Workbench& workbench) { pinSelection(workbench.document(), hostDevice); },
                        .isEnabled = hasSelectedOps,
                        .icon = "pin"});
    commands.add(menu, {.text = "Pin to the Target",
                        .keys = QKeySequence("Ctrl+2"),
                        .run =
                            [](Workbench& workbench) {
                                pinSelection(workbench.document(), workbench.document().now().plan.target.name);
                            },
                        .isEnabled = hasSelectedOps});
    const auto listPlaces = [](QMenu& places, Workbench& workbench) {
        for (const Target& target : placesFor(workbench.document())) {
            places.addAction(menuText(shown(target.name)), &workbench,
                             [&workbench, name = target.name] { pinSelection(workbench.document(), name); });
        }
    };
    commands.addMenu(menu, "Pin to", listPlaces, hasSelectedOps);
    commands.add(menu, {.text = "Unpin",
                        .keys = QKeySequence("Ctrl+3"),
                        .run = editing([](const Snapshot& now, const Document& document) {
                            return unpinOps(now.partitioner, now.plan, document.selection().ops);
                        }),
                        .isEnabled = [](const Document& document) {
                            const Snapshot& now = document.now();
                            return !now.plan.pins.empty() &&
                                   std::ranges::any_of(document.selection().ops, [&](NodeId node) {
                                       return now.plan.pins.contains(refTo(now.graph(), node));
                                   });
                        }});
}

}  // namespace

bool hasSelectedOps(const Document& document) { return !document.selection().ops.empty(); }

ValueId selectedEdge(const Document& document) {
    const Selection& selection = document.selection();
    if (selection.nested) return noValue;
    const Graph& graph = document.now().graph();
    if (selection.value != noValue) return graph.values[selection.value].producer == noNode ? noValue : selection.value;
    if (selection.ops.size() != 1 || graph.nodes[selection.ops[0]].outputs.empty()) return noValue;
    return graph.nodes[selection.ops[0]].outputs[0];
}

void addHandEdits(NetCommands& commands, QMenu* menu) {
    addPinCommands(commands, menu);
    menu->addSeparator();
    commands.add(menu, {.text = "Block Type",
                        .keys = QKeySequence("Ctrl+B"),
                        .run = editing([](const Snapshot& now, const Document& document) {
                            return blockType(now.plan, *selectedType(document));
                        }),
                        .isEnabled = selectedType,
                        .textFor = [](const Document& document) { return "Block " + shown(*selectedType(document)); },
                        .icon = "block"});
    commands.add(menu, {.text = "Allow Type",
                        .keys = QKeySequence("Ctrl+Shift+B"),
                        .run = editing([](const Snapshot& now, const Document& document) {
                            return allowType(now.partitioner, now.plan, *selectedType(document));
                        }),
                        .isEnabled =
                            [](const Document& document) {
                                return selectedType(document) &&
                                       document.now().cut->fallbacks[document.selection().ops[0]];
                            },
                        .textFor = [](const Document& document) { return "Allow " + shown(*selectedType(document)); }});
    menu->addSeparator();
    commands.add(menu, {.text = "Cut at Edge",
                        .keys = QKeySequence("Ctrl+K"),
                        .run = editing([](const Snapshot& now, const Document& document) {
                            return (isEdgeCut(document) ? uncutEdge : cutAtEdge)(now.partitioner, now.plan,
                                                                                 selectedEdge(document));
                        }),
                        .isEnabled = [](const Document& document) { return selectedEdge(document) != noValue; },
                        .textFor =
                            [](const Document& document) {
                                if (isEdgeCut(document)) return "Remove the Cut Here";
                                return document.selection().value == noValue ? "Cut After This Op" : "Cut at This Edge";
                            }});
    commands.add(menu, {.text = "Merge Groups",
                        .keys = QKeySequence("Ctrl+M"),
                        .run = editing([](const Snapshot& now, const Document& document) {
                            return mergeGroups(now.partitioner, now.plan, *now.cut, selectedGroups(document));
                        }),
                        .isEnabled = [](const Document& document) { return selectedGroups(document).size() > 1; }});
}

void addSelectCommands(NetCommands& commands, QMenu* menu) {
    commands.add(
        menu,
        {.text = "Whole Group",
         .keys = QKeySequence("Ctrl+G"),
         .run = [](Workbench& workbench) { workbench.document().selectGroups(selectedGroups(workbench.document())); },
         .isEnabled = hasSelectedOps});
    commands.add(menu, {.text = "Scope…",
                        .run = [](Workbench& workbench) { openSelectScopeDialog(workbench.document(), &workbench); }});
    commands.add(menu, {.text = "Between Tensors…", .run = [](Workbench& workbench) {
                            openSelectBetweenDialog(workbench.document(), &workbench);
                        }});
    commands.add(menu, {.text = "Ops That Just Moved",
                        .run =
                            [](Workbench& workbench) {
                                Document& document = workbench.document();
                                document.selectOps(movedOps(*document.previous()->cut, *document.now().cut));
                            },
                        .isEnabled =
                            [](const Document& document) {
                                return document.previous() &&
                                       document.previous()->model.graph == document.now().model.graph;
                            }});
    commands.add(menu, {.text = "Critical Path",
                        .run =
                            [](Workbench& workbench) {
                                workbench.document().selectOps(criticalPathOf(*workbench.document().profile()));
                            },
                        .isEnabled = [](const Document& document) { return bool(document.profile()); }});
}

}  // namespace kerf
