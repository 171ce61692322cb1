#include "engine/formats/profiles/profile_io.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/runs.h"

namespace kerf {

void importProfileInto(Document& document, QWidget* parent) {
    const Path path = askFileToOpen(parent, "Import Profile",
                                    "Profiles of Kerf, ONNX Runtime or Caffe2 (*.kprofile *.json *.pb *.pbtxt)");
    if (!path.empty()) importProfile(document, path);
}

void saveProfileOf(Document& document, QWidget* parent) {
    const ProfileRunPtr run = document.profile();
    const Path path =
        askFileToSave(parent, "Save Profile", "Kerf profile (*.kprofile);;Table (*.csv);;Chrome trace (*.trace.json)",
                      document.name() + ".kprofile");
    if (!path.empty()) document.write(path, [run, path](const Progress&) { saveProfile(run->profile, path); });
}

}  // namespace kerf
