#include "app/gui/file_watch.h"

namespace kerf {

FileWatch::FileWatch(std::function<void()> onChange) {
    QObject::connect(&m_timer, &QTimer::timeout, &m_timer, [this, onChange = std::move(onChange)] {
        const Stamps earlier = std::exchange(m_latest, stamps());
        if (m_latest != earlier || m_latest == m_reported) return;
        m_reported = m_latest;
        onChange();
    });
    m_timer.start(400);
}

void FileWatch::watch(std::vector<Path> files) {
    if (files == m_files) return;
    m_files = std::move(files);
    catchUp();
}

FileWatch::Stamps FileWatch::stamps() const {
    Stamps result;
    std::error_code missing;  // A missing file gets a stamp like no other.
    for (const Path& file : m_files) result.emplace_back(last_write_time(file, missing), file_size(file, missing));
    return result;
}

}  // namespace kerf
