#include "engine/base/files.h"

#include <algorithm>
#include <utility>

#include "engine/base/error.h"
#include "engine/base/replacement.h"
#include "engine/base/running_job.h"
#include "engine/base/system_error.h"

namespace kerf {
namespace {

/// Large reads and writes go in pieces, between which a job can stop.
constexpr uint64_t pieceBytes = 32 << 20;

void requireWritten(bool succeeded, const Path& path) {
    if (!succeeded) fail("cannot write {}: {}", path.string(), lastSystemError());
}

/// A rename would replace even a file that is marked read-only, so that is refused here.
void requireReplaceable(const Path& path) {
    std::error_code error;
    const bool isRegular = is_regular_file(path, error);
    if (error == std::errc::no_such_file_or_directory) return;
    // The file behind a link is not touched.
    if (isRegular && is_symlink(path, error)) return;
    requireWritten(platform::isWritable(path), path);
    require(isRegular, "cannot write {}: it is not a file", path.string());
}

}  // namespace

InputFile::InputFile(Path path) : m_path(std::move(path)), m_file(platform::openForReading(m_path)) {
    if (!m_file.isOpen()) fail("cannot open {}: {}", m_path.string(), lastSystemError());
    m_status = statusOf(m_file);
    require(m_status.isRegular, "{} is not a file", m_path.string());
}

void InputFile::read(uint64_t offset, uint64_t size, void* destination) const {
    require(offset <= m_status.size && size <= m_status.size - offset,
            "{} is cut short: it has {} bytes, and {} are needed at {}", m_path.string(), m_status.size, size, offset);
    uint64_t done = 0;
    while (done < size) {
        RunningJob::checkCancelled();
        const int64_t count =
            readAt(m_file, offset + done, std::min(size - done, pieceBytes), static_cast<char*>(destination) + done);
        if (count == 0) break;
        if (count < 0) fail("cannot read {}: {}", m_path.string(), lastSystemError());
        done += count;
    }
    require(done == size && statusOf(m_file) == m_status, "{} has been changed by another program; open it again",
            m_path.string());
}

std::string InputFile::read(uint64_t offset, uint64_t size) const {
    // A size past the end fails below, without a huge allocation.
    std::string bytes(std::min(size, m_status.size), '\0');
    read(offset, size, bytes.data());
    return bytes;
}

std::string readFile(const Path& path) {
    const InputFile file(path);
    return file.read(0, file.size());
}

std::string_view withoutByteOrderMark(std::string_view text) {
    return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::string readTextFile(const Path& path) { return std::string(withoutByteOrderMark(readFile(path))); }

FileTransaction::~FileTransaction() {
    std::error_code ignored;
    for (const Pending& file : m_pending) remove(file.temporary, ignored);
}

void FileTransaction::append(const Path& path, std::string_view bytes) {
    // The temporary's name follows from the path and from that of the first, so finding it again takes no search.
    const Path destination = locationOf(path);
    const Path temporary = temporaryFor(destination, m_pending.empty() ? Path() : m_pending[0].temporary);
    std::error_code error;
    bool isNew = !exists(temporary, error);
    if (isNew) {
        create_directories(destination.parent_path(), error);
        require(!error, "cannot write {}: {}", path.string(), error.message());
        requireReplaceable(path);
        m_pending.push_back({path, temporary});
    }
    do {
        RunningJob::checkCancelled();
        const std::string_view piece = bytes.substr(0, pieceBytes);
        requireWritten(platform::appendToFile(temporary, piece, std::exchange(isNew, false)), path);
        bytes.remove_prefix(piece.size());
    } while (!bytes.empty());
}

void FileTransaction::commit() {
    // Flushing a file takes milliseconds, so many files are flushed with their whole file system instead.
    const bool areMany = m_pending.size() > 64;
    std::vector<Replacement> replacements;
    for (const Pending& file : m_pending) {
        RunningJob::checkCancelled();
        using platform::Flush;
        const Flush flush = !areMany ? Flush::File : &file == &m_pending.back() ? Flush::FileSystem : Flush::None;
        requireWritten(finishFile(file.temporary, file.path, flush), file.path);
        replacements.push_back({file.temporary, locationOf(file.path)});
    }
    RunningJob::checkCancelled();
    m_pending.clear();
    replaceTogether(replacements);
}

void writeFile(const Path& path, std::string_view bytes) {
    FileTransaction files;
    std::error_code missing;
    files.append(is_symlink(path, missing) ? linkTargetOf(path) : path, bytes);
    files.commit();
}

}  // namespace kerf
