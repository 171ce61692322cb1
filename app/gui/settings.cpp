#include "app/gui/settings.h"

#include <QSettings>

namespace kerf::settings {

QStringList recentFiles() { return QSettings().value("recentFiles").toStringList(); }

void addRecentFile(const QString& path) {
    constexpr int most = 10;
    QStringList files = recentFiles();
    files.removeAll(path);
    files.prepend(path);
    QSettings().setValue("recentFiles", files.mid(0, most));
}

void clearRecentFiles() { QSettings().remove("recentFiles"); }

}  // namespace kerf::settings
