#pragma once

#include <QString>

#include <functional>

#include "engine/base/files.h"

class QWidget;

/// Each starts in the folder of its suggestion, if that is a whole path, or else in the one used last. It gives an
/// empty path if the user cancels.
namespace kerf {

Path askFileToOpen(QWidget* parent, const QString& title, const QString& filters);
/// A name typed with no extension gets that of `suggestion`.
Path askFileToSave(QWidget* parent, const QString& title, const QString& filters, const QString& suggestion);
Path askFolder(QWidget* parent, const QString& title, const QString& start = {});
/// Asks for a folder that need not exist yet, and returns at once. An Error from `use` is shown in the dialog.
void askFolderToExport(QWidget* parent, const QString& title, const QString& explanation, const QString& suggestion,
                       std::function<void(const Path&)> use);

}  // namespace kerf
