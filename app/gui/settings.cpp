#include "app/gui/settings.h"

#include <QSettings>

#include "widgets/common/theme.h"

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

Theme theme() {
    return QSettings().value("darkTheme", currentTheme() == Theme::Dark).toBool() ? Theme::Dark : Theme::Light;
}

void setTheme(Theme theme) { QSettings().setValue("darkTheme", theme == Theme::Dark); }

Direction direction() {
    return QSettings().value("leftToRight").toBool() ? Direction::LeftToRight : Direction::TopDown;
}

void setDirection(Direction direction) { QSettings().setValue("leftToRight", direction == Direction::LeftToRight); }

QByteArray windowGeometry() { return QSettings().value("windowGeometry").toByteArray(); }

QByteArray dockLayout() { return QSettings().value("dockLayout").toByteArray(); }

void setLayout(const QByteArray& windowGeometry, const QByteArray& dockLayout) {
    QSettings settings;
    settings.setValue("windowGeometry", windowGeometry);
    settings.setValue("dockLayout", dockLayout);
}

}  // namespace kerf::settings
