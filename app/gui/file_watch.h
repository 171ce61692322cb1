#pragma once

#include <QTimer>

#include <functional>
#include <vector>

#include "engine/base/files.h"

namespace kerf {

/// Calls back once files have changed and then stayed as they are, since a program that saves a net writes many times.
/// It looks at their times and sizes: notifications miss files on network drives, and open ones that a rename replaces.
class FileWatch {
public:
    explicit FileWatch(std::function<void()> onChange);

    void watch(std::vector<Path> files);
    /// Reports no change that the files have had so far.
    void catchUp() { m_reported = m_latest = stamps(); }

private:
    using Stamps = std::vector<std::pair<std::filesystem::file_time_type, uintmax_t>>;
    Stamps stamps() const;

    std::vector<Path> m_files;
    Stamps m_reported;
    Stamps m_latest;
    QTimer m_timer;
};

}  // namespace kerf
