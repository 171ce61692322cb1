#include "app/gui/recovery.h"

#include <QDir>
#include <QStandardPaths>
#include <QUuid>

#include "widgets/common/strings.h"
#include "widgets/document/document.h"

namespace kerf {
namespace {

QDir recoveryFolder() { return QStandardPaths::writableLocation(QStandardPaths::AppDataLocation) + "/recovery"; }

QString lockPathOf(const QString& path) { return path + ".lock"; }

}  // namespace

RecoveryFile::RecoveryFile(Document& document)
    : m_path(recoveryFolder().filePath(QUuid::createUuid().toString(QUuid::Id128) + ".kerf")),
      m_lock(lockPathOf(m_path)) {
    m_pause.setSingleShot(true);
    m_pause.setInterval(200);
    QObject::connect(&m_pause, &QTimer::timeout, &m_pause, [this, &document] { update(document); });
    QObject::connect(&document, &Document::changed, &m_pause, [this](Document::Changes changes) {
        if (changes & (Document::CutChange | Document::StatusChange)) m_pause.start();
    });
}

RecoveryFile::~RecoveryFile() { QFile::remove(m_path); }

void RecoveryFile::update(Document& document) {
    if (!document.isModified()) {
        QFile::remove(m_path);
        return;
    }
    document.attempt([&] {
        recoveryFolder().mkpath(".");
        if (!m_lock.isLocked()) m_lock.tryLock();
        withContext("Cannot keep a copy of the plan for recovery",
                    [&] { savePlan(document.now().plan, toPath(m_path)); });
    });
}

std::vector<Path> RecoveryFile::leftBehind() {
    std::vector<Path> paths;
    for (const QFileInfo& file : recoveryFolder().entryInfoList({"*.kerf"}, QDir::Files, QDir::Time)) {
        QLockFile lock(lockPathOf(file.filePath()));
        lock.setStaleLockTime(0);  // Only the death of its owner frees a lock, however old it is.
        if (lock.tryLock()) paths.push_back(toPath(file.filePath()));
    }
    return paths;
}

}  // namespace kerf
