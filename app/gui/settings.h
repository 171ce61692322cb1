#pragma once

#include <QStringList>

#include "engine/layout/structure/appearance.h"

/// What the program remembers between runs.
namespace kerf::settings {

/// Newest first.
QStringList recentFiles();
void addRecentFile(const QString& path);
void clearRecentFiles();

/// The desktop's, until the user chooses one.
Theme theme();
void setTheme(Theme theme);

Direction direction();
void setDirection(Direction direction);

QByteArray windowGeometry();
QByteArray dockLayout();
void setLayout(const QByteArray& windowGeometry, const QByteArray& dockLayout);

}  // namespace kerf::settings
