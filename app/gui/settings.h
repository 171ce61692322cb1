#pragma once

#include <QStringList>

/// What the program remembers between runs.
namespace kerf::settings {

/// Newest first.
QStringList recentFiles();
void addRecentFile(const QString& path);
void clearRecentFiles();

}  // namespace kerf::settings
