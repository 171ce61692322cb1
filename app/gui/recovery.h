#pragma once

#include <QLockFile>
#include <QTimer>

#include <vector>

#include "engine/base/files.h"

namespace kerf {

class Document;

/// Keeps a copy of a document's plan while it has unsaved changes. The copy outlives only a crash.
class RecoveryFile {
public:
    explicit RecoveryFile(Document& document);
    ~RecoveryFile();

    /// The copies that no running Kerf owns.
    static std::vector<Path> leftBehind();

private:
    void update(Document& document);

    QString m_path;
    QLockFile m_lock;
    QTimer m_pause;
};

}  // namespace kerf
