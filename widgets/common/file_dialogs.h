#pragma once

#include <QString>

#include "engine/base/files.h"

class QWidget;

/// Each starts in the folder that was used last, and gives an empty path if the user cancels.
namespace kerf {

Path askFileToOpen(QWidget* parent, const QString& title, const QString& filters);
/// A name typed with no extension gets that of `suggestion`.
Path askFileToSave(QWidget* parent, const QString& title, const QString& filters, const QString& suggestion);
Path askFolder(QWidget* parent, const QString& title);

}  // namespace kerf
