#include <QDir>

#include "engine/api/model_io.h"
#include "engine/api/profile_io.h"
#include "engine/transform/save_gate.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/net_edits.h"
#include "widgets/document/runs.h"

namespace kerf {

void loadInitNetInto(Document& document, QWidget* parent) {
    const Path path = askFileToOpen(parent, "Load Init Net", "Init nets and checkpoints (*.pb *.pbtxt *.minidb *.mdl)");
    if (path.empty()) return;
    document.editInBackground("Load the init net", [path](const Snapshot& base, const Progress& progress) {
        Plan plan = base.plan;
        plan.init = path;
        return openSnapshot(std::move(plan), progress);
    });
}

QString besideNet(const Document& document, const QString& name) {
    const std::vector<Path>& files = document.now().model.files;
    return files.empty() ? name : QFileInfo(toQString(files[0])).absoluteDir().filePath(name);
}

Path askNetToSave(const Document& document, QWidget* parent, const QString& title, const QString& suffix) {
    const Dialect::Traits& format = document.now().model.dialect->traits();
    return askFileToSave(parent, title, shown(fmt::format("{} (*{})", format.name, fmt::join(format.extensions, " *"))),
                         besideNet(document, document.name() + suffix + shown(format.extensions.front())));
}

void saveNetOf(Document& document, QWidget* parent) {
    const char* suffix = document.now().optimized ? "_optimized" : document.now().hasEditedNet ? "_edited" : "_copy";
    const Path path = askNetToSave(document, parent, "Export the Net", suffix);
    if (path.empty() || !document.attempt([&] { document.requireSettled(); })) return;
    const auto notes = std::make_shared<std::vector<std::string>>();
    if (document.now().hasEditedNet) *notes = unknownRankWarnings(document.now().model);
    if (const auto& optimized = document.now().optimized; optimized && optimized->verification)
        notes->push_back(toString(*optimized->verification));
    document.write(
        path, [path, model = document.now().model](const Progress& progress) { saveModel(model, path, progress); },
        notes);
}

void importProfileInto(Document& document, QWidget* parent) {
    const Path path = askFileToOpen(parent, "Import Profile",
                                    "Profiles of Kerf, ONNX Runtime or Caffe2 (*.kprofile *.json *.pb *.pbtxt)");
    if (!path.empty()) importProfile(document, path);
}

void saveProfileOf(Document& document, QWidget* parent) {
    const ProfileRunPtr run = document.profile();
    const Path path =
        askFileToSave(parent, "Save Profile", "Kerf profile (*.kprofile);;Table (*.csv);;Chrome trace (*.trace.json)",
                      besideNet(document, document.name() + ".kprofile"));
    if (!path.empty()) document.write(path, [run, path](const Progress&) { saveProfile(run->profile, path); });
}

}  // namespace kerf
