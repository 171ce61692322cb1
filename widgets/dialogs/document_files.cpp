#include <QDir>

#include "engine/api/model_io.h"
#include "engine/api/net_edits.h"
#include "engine/api/profile_io.h"
#include "engine/ir/dialect.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/edits.h"
#include "widgets/document/runs.h"

namespace kerf {

void loadInitNetInto(Document& document, QWidget* parent) {
    const Path path = askFileToOpen(parent, "Load Init Net", "Init nets and checkpoints (*.pb *.pbtxt *.minidb *.mdl)");
    if (path.empty()) return;
    document.editInBackground("Load the init net", [path](const Snapshot& base, const Progress& progress) {
        Plan plan = base.plan;
        plan.init = path;
        return openSnapshot(std::move(plan), {}, progress);
    });
}

QString besideNet(const Document& document, const QString& name) {
    const std::vector<Path>& files = document.now().model.files;
    return files.empty() ? name : QFileInfo(toQString(files[0])).absoluteDir().filePath(name);
}

Path askNetToSave(const Document& document, QWidget* parent, const QString& title, const QString& suffix) {
    return askNetToSave(document, parent, title, suffix, *document.now().model.dialect);
}

Path askNetToSave(const Document& document, QWidget* parent, const QString& title, const QString& suffix,
                  const Dialect& dialect) {
    const Dialect::Traits& format = dialect.traits();
    return askFileToSave(parent, title, shown(fmt::format("{} (*{})", format.name, fmt::join(format.extensions, " *"))),
                         besideNet(document, document.name() + suffix + shown(format.extensions.front())));
}

QString netFilePatterns() {
    QStringList patterns;
    for (const Dialect* dialect : Registry<Dialect>::all()) {
        for (const auto& extensions : {dialect->traits().extensions, dialect->traits().readOnlyExtensions}) {
            for (const std::string_view extension : extensions) patterns << '*' + shown(extension);
        }
    }
    return patterns.join(' ');
}

void saveNetOf(Document& document, QWidget* parent) {
    const char* suffix = document.now().optimized ? "_optimized" : document.now().hasEditedNet ? "_edited" : "_copy";
    const Path path = askNetToSave(document, parent, "Export the Net", suffix);
    if (path.empty() || !document.attempt([&] { document.requireSettled(); })) return;
    document.writeWithNotes(path, [path, snapshot = document.snapshot()](const Progress& progress) {
        Notes notes;
        if (snapshot->hasEditedNet) {
            notes = saveEditedNet(snapshot->model, path, progress).warnings;
        } else {
            saveModel(snapshot->model, path, progress);
        }
        if (const auto& optimized = snapshot->optimized; optimized && optimized->verification)
            notes.push_back(toString(*optimized->verification));
        return notes;
    });
}

void importProfileInto(Document& document, QWidget* parent) {
    const Path path = askFileToOpen(parent, "Import Profile",
                                    "Profiles of " + shown(profileSources()) + " (*.kprofile *.json *.pb *.pbtxt)");
    if (!path.empty()) startImport(document, path);
}

void saveProfileOf(Document& document, QWidget* parent) {
    const ProfileRunPtr run = document.profile();
    const Path path =
        askFileToSave(parent, "Save Profile", "Kerf profile (*.kprofile);;Table (*.csv);;Chrome trace (*.trace.json)",
                      besideNet(document, document.name() + ".kprofile"));
    if (!path.empty()) document.write(path, [run, path](const Progress&) { saveProfile(run->profile, path); });
}

}  // namespace kerf
