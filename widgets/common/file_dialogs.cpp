#include "widgets/common/file_dialogs.h"

#include <QBoxLayout>
#include <QFileDialog>
#include <QLineEdit>
#include <QPushButton>
#include <QSettings>

#include "engine/base/error.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"

namespace kerf {
namespace {

constexpr const char* folderKey = "lastFolder";

QString lastFolder() { return QSettings().value(folderKey).toString(); }

QString folderOf(const QString& suggestion) {
    return QFileInfo(QDir(lastFolder()).absoluteFilePath(suggestion)).absolutePath();
}

Path remembered(const QString& path) {
    QSettings().setValue(folderKey, QFileInfo(path).absolutePath());
    return toPath(path);
}

Path answerOf(QFileDialog& dialog) {
    return dialog.exec() == QDialog::Accepted ? remembered(dialog.selectedFiles().value(0)) : Path();
}

}  // namespace

Path askFileToOpen(QWidget* parent, const QString& title, const QString& filters) {
    QFileDialog dialog(parent, title, lastFolder(), filters + ";;All files (*)");
    dialog.setFileMode(QFileDialog::ExistingFile);
    return answerOf(dialog);
}

Path askFileToSave(QWidget* parent, const QString& title, const QString& filters, const QString& suggestion) {
    QFileDialog dialog(parent, title, folderOf(suggestion), filters);
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix(QFileInfo(suggestion).suffix());
    dialog.selectFile(QFileInfo(suggestion).fileName());
    QObject::connect(&dialog, &QFileDialog::filterSelected, &dialog, [&dialog](const QString& filter) {
        dialog.setDefaultSuffix(filter.section("*.", 1, 1).remove(')').trimmed());
    });
    return answerOf(dialog);
}

Path askFolder(QWidget* parent, const QString& title, const QString& start) {
    QFileDialog dialog(parent, title, start.isEmpty() ? lastFolder() : start);
    dialog.setFileMode(QFileDialog::Directory);
    dialog.setOption(QFileDialog::ShowDirsOnly);
    return answerOf(dialog);
}

void askFolderToExport(QWidget* parent, const QString& title, const QString& explanation, const QString& suggestion,
                       std::function<void(const Path&)> use) {
    QLineEdit* field = makeLineEdit("Folder", "A folder, new or not");
    field->setMinimumWidth(440);
    field->setText(QDir(lastFolder()).absoluteFilePath(suggestion));
    field->selectAll();
    const QString start = folderOf(suggestion);
    const auto browse = [field, title, start] {
        if (const Path folder = askFolder(field, title, start); !folder.empty()) field->setText(toQString(folder));
    };
    openDialog(parent, title, explanation, makeRow({field, makeButton("Browse…", {}, browse)}), "Export",
               [field, start, use = std::move(use)] {
                   QString folder = field->text().trimmed();
                   require(!folder.isEmpty(), "Name a folder.");
                   if (folder.startsWith("~/")) folder.replace(0, 1, QDir::homePath());
                   use(remembered(QDir::cleanPath(QDir(start).absoluteFilePath(folder))));
               });
    field->setFocus();
}

}  // namespace kerf
