#include <QMessageBox>
#include <QProgressDialog>

#include "app/gui/commands.h"
#include "app/gui/settings.h"
#include "engine/api/net_edits.h"
#include "engine/api/save.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"

namespace kerf {
namespace {

/// `form` is the member of the request that takes the path.
void exportTo(Workbench& workbench, const Path& path, Path ExportRequest::* form) {
    Document& document = workbench.document();
    if (path.empty() || !document.attempt([&] { document.requireSettled(); })) return;
    document.writeWithNotes(path, [snapshot = document.snapshot(), path, form](const Progress& progress) {
        ExportRequest request;
        request.*form = path;
        Saved saved = exportCut(*snapshot, request, progress);
        for (const Path& other : saved.paths) {
            if (other != path) saved.warnings.push_back("Wrote " + other.string());
        }
        return saved.warnings;
    });
}

/// An export while an edit is being made would be of the cut before it.
bool isSettled(const Document& document) { return !document.isEditing(); }

void exportNetOf(Workbench& workbench) { saveNetOf(workbench.document(), &workbench); }

QString netKindOf(const Document& document) {
    return document.now().optimized ? "Optimized Net…" : document.now().hasEditedNet ? "Edited Net…" : "Net…";
}

void exportPartsOf(Workbench& workbench) {
    askFolderToExport(&workbench, "Export the Parts",
                      "Writes the cut net, each group as a model that runs alone, and manifest.json. They replace an "
                      "earlier export in the same folder.",
                      besideNet(workbench.document(), workbench.document().name() + "_parts"),
                      [&workbench](const Path& folder) { exportTo(workbench, folder, &ExportRequest::parts); });
}

void exportPlacedNetOf(Workbench& workbench) {
    exportTo(workbench, askNetToSave(workbench.document(), &workbench, "Export the Net with Its Placement", "_placed"),
             &ExportRequest::placedNet);
}

void exportConfigOf(Workbench& workbench) {
    const Path path = askFileToSave(&workbench, "Export AOTConfig and Blocked Positions", "AOTConfig (*.pbtxt *.pb)",
                                    besideNet(workbench.document(), workbench.document().name() + "_aot.pbtxt"));
    exportTo(workbench, path, &ExportRequest::config);
}

auto exportingPicture(bool selectionOnly) {
    return [selectionOnly](Workbench& workbench) {
        Document& document = workbench.document();
        const Path path = askFileToSave(&workbench, "Export the Picture", "SVG (*.svg);;PNG (*.png);;PDF (*.pdf)",
                                        besideNet(document, document.name() + ".svg"));
        if (path.empty()) return;
        document.attempt([&] { document.write(path, workbench.view().pictureWriter(path, selectionOnly)); });
    };
}

/// Waits, behind a dialog, until the edits under way have ended. False if the user cancels them.
bool waitForEdits(Workbench& workbench, const QString& label = "Saving…") {
    Document& document = workbench.document();
    if (!document.isEditing()) return true;
    QProgressDialog dialog(label, "Cancel", 0, 0, &workbench);
    QObject::connect(&document, &Document::changed, &dialog, [&] {
        if (!document.isEditing()) dialog.accept();
    });
    if (dialog.exec() == QDialog::Accepted) return true;
    document.cancelWork();
    return false;
}

QMessageBox::StandardButton ask(Workbench& workbench, const QString& question, QMessageBox::StandardButtons buttons) {
    QMessageBox box(QMessageBox::NoIcon, "Kerf", question, buttons, &workbench);
    box.setTextFormat(Qt::PlainText);
    return QMessageBox::StandardButton(box.exec());
}

}  // namespace

void addExportCommands(NetCommands& commands, QMenu* menu) {
    commands.add(menu, {"Net…", {}, exportNetOf, isSettled, netKindOf});
    commands.add(menu, {"Cut Net, Parts and Manifest…", QKeySequence("Ctrl+E"), exportPartsOf, isSettled});
    commands.add(menu, {"Net with Placement…", {}, exportPlacedNetOf, isSettled});
    commands.add(menu, {"AOTConfig and Blocked Positions…", {}, exportConfigOf, isSettled});
    menu->addSeparator();
    commands.add(menu, {"Picture of the Net…", {}, exportingPicture(false)});
    commands.add(menu, {"Picture of the Selection…", {}, exportingPicture(true), hasSelectedOps});
}

bool savePlanOf(Workbench& workbench, bool alwaysAsk) {
    Document& document = workbench.document();
    if (!waitForEdits(workbench)) return false;
    if (document.now().hasEditedNet) {
        const Path net =
            askNetToSave(workbench.document(), &workbench, "Save the Edited Net, for the Plan to Refer To", "_edited");
        if (net.empty()) return false;
        document.editInBackground("Save the edited net", [net](const Snapshot& base, const Progress& progress) {
            return withNetSavedAs(base, net, progress);
        });
        if (!waitForEdits(workbench) || document.now().hasEditedNet) return false;
    }
    Path path = document.planFile();
    if (alwaysAsk || path.empty())
        path = askFileToSave(&workbench, "Save Plan", "Kerf plans (*.kerf)",
                             besideNet(document, document.name() + ".kerf"));
    if (path.empty() || !document.attempt([&] { document.savePlanAs(path); })) return false;
    settings::addRecentFile(toQString(path));
    return true;
}

bool mayDropNetEdits(Workbench& workbench) {
    if (!waitForEdits(workbench, "Finishing an edit…")) return false;
    const Document& document = workbench.document();
    if (!document.now().hasEditedNet) return true;
    const QString question = QString("Discard your edits to %1, and read it again from its file?").arg(document.name());
    return ask(workbench, question, QMessageBox::Discard | QMessageBox::Cancel) == QMessageBox::Discard;
}

bool mayClose(Workbench& workbench) {
    commitTyping();
    Document& document = workbench.document();
    if (document.isWriting() || document.isEditing()) {
        const QString busy = document.isWriting() ? "A file is still being written." : "An edit is still being made.";
        if (ask(workbench, busy + " Stop that and close?", QMessageBox::Close | QMessageBox::Cancel) !=
            QMessageBox::Close)
            return false;
        document.cancelWork();
    }
    if (!document.isModified()) return true;
    const auto answer = ask(workbench, QString("Save the changes to %1?").arg(document.name()),
                            QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel);
    return answer == QMessageBox::Discard || (answer == QMessageBox::Save && savePlanOf(workbench));
}

}  // namespace kerf
