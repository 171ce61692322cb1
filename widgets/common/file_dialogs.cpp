#include "widgets/common/file_dialogs.h"

#include <QFileDialog>
#include <QSettings>

#include "widgets/common/strings.h"

namespace kerf {
namespace {

constexpr const char* folderKey = "lastFolder";

QString lastFolder() { return QSettings().value(folderKey).toString(); }

Path answerOf(QFileDialog& dialog) {
    if (dialog.exec() != QDialog::Accepted) return {};
    const QString path = dialog.selectedFiles().value(0);
    QSettings().setValue(folderKey, QFileInfo(path).absolutePath());
    return toPath(path);
}

}  // namespace

Path askFileToOpen(QWidget* parent, const QString& title, const QString& filters) {
    QFileDialog dialog(parent, title, lastFolder(), filters + ";;All files (*)");
    dialog.setFileMode(QFileDialog::ExistingFile);
    return answerOf(dialog);
}

Path askFileToSave(QWidget* parent, const QString& title, const QString& filters, const QString& suggestion) {
    QFileDialog dialog(parent, title, lastFolder(), filters);
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix(QFileInfo(suggestion).suffix());
    dialog.selectFile(suggestion);
    QObject::connect(&dialog, &QFileDialog::filterSelected, &dialog, [&dialog](const QString& filter) {
        dialog.setDefaultSuffix(filter.section("*.", 1, 1).remove(')').trimmed());
    });
    return answerOf(dialog);
}

Path askFolder(QWidget* parent, const QString& title) {
    QFileDialog dialog(parent, title, lastFolder());
    dialog.setFileMode(QFileDialog::Directory);
    dialog.setOption(QFileDialog::ShowDirsOnly);
    return answerOf(dialog);
}

}  // namespace kerf
