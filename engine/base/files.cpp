#include "engine/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/base/error.h"
#include "engine/base/replacement.h"
#include "engine/base/running_job.h"
#include "engine/base/system_error.h"

namespace kerf {
namespace {

/// Large reads and writes go in pieces, between which a job can stop.
constexpr uint64_t pieceBytes = 32 << 20;

int64_t modificationTime(const struct stat& status) {
    return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

/// Opens `file`, runs `work` on it, and reports any failure as one to write `shownAs`.
template <class Work>
void withWritable(const Path& file, int flags, const Path& shownAs, const Work& work) {
    const int descriptor = open(file.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
    std::string cause = descriptor >= 0 && work(descriptor) ? "" : lastSystemError();
    // A network file system may report a full disk only now.
    if (descriptor >= 0 && close(descriptor) != 0 && cause.empty()) cause = lastSystemError();
    require(cause.empty(), "cannot write {}: {}", shownAs.string(), cause);
}

/// A rename would replace even a file that is marked read-only, so that is refused here.
void requireReplaceable(const Path& path) {
    struct stat old{};
    if (stat(path.c_str(), &old) != 0 && errno == ENOENT) return;
    // The file behind a link is not touched.
    if (std::error_code error; is_symlink(path, error) && S_ISREG(old.st_mode)) return;
    if (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0)
        fail("cannot write {}: {}", path.string(), lastSystemError());
    require(S_ISREG(old.st_mode), "cannot write {}: it is not a file", path.string());
}

/// Also keeps the disk close behind a large file, as the flush at its end cannot be cancelled.
bool writeAll(int descriptor, std::string_view bytes) {
    for (uint64_t size = lseek(descriptor, 0, SEEK_END); !bytes.empty();) {
        const ssize_t count = write(descriptor, bytes.data(), bytes.size());
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return false;
        bytes.remove_prefix(count);
        const bool startsPiece = (size + count) / pieceBytes > size / pieceBytes;
        size += count;
        constexpr int waitAndWrite = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE;
        if (startsPiece && sync_file_range(descriptor, 0, 0, waitAndWrite) != 0 && errno != ENOSYS) return false;
    }
    return true;
}

/// As far as this user may.
void copyOwnership(const Path& from, int descriptor) {
    struct stat old{};
    if (lstat(from.c_str(), &old) != 0 || S_ISLNK(old.st_mode)) return;
    if (fchown(descriptor, old.st_uid, old.st_gid) != 0) std::ignore = fchown(descriptor, -1, old.st_gid);
    fchmod(descriptor, old.st_mode & 0777);
}

}  // namespace

InputFile::InputFile(Path path)
    : m_path(std::move(path)), m_descriptor(open(m_path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (m_descriptor < 0) fail("cannot open {}: {}", m_path.string(), lastSystemError());
    struct stat status{};
    if (fstat(m_descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(m_descriptor);
        fail("{} is not a file", m_path.string());
    }
    m_size = status.st_size;
    m_modified = modificationTime(status);
}

InputFile::~InputFile() { close(m_descriptor); }

void InputFile::read(uint64_t offset, uint64_t size, void* destination) const {
    require(offset <= m_size && size <= m_size - offset, "{} is cut short: it has {} bytes, and {} are needed at {}",
            m_path.string(), m_size, size, offset);
    uint64_t done = 0;
    while (done < size) {
        RunningJob::checkCancelled();
        const ssize_t count = pread(m_descriptor, static_cast<char*>(destination) + done,
                                    std::min(size - done, pieceBytes), offset + done);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) fail("cannot read {}: {}", m_path.string(), lastSystemError());
        done += std::max<ssize_t>(count, 0);
    }
    struct stat status{};
    fstat(m_descriptor, &status);
    require(done == size && status.st_size == m_size && modificationTime(status) == m_modified,
            "{} has been changed by another program; open it again", m_path.string());
}

std::string InputFile::read(uint64_t offset, uint64_t size) const {
    std::string bytes(std::min(size, m_size), '\0');  // A size past the end fails below, without a huge allocation.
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
    for (const Pending& file : m_pending) unlink(file.temporary.c_str());
}

void FileTransaction::append(const Path& path, std::string_view bytes) {
    // The temporary's name follows from the path and from that of the first, so finding it again takes no search.
    const Path destination = locationOf(path);
    const Path temporary = temporaryFor(destination, m_pending.empty() ? Path() : m_pending[0].temporary);
    int flags = O_APPEND;
    if (std::error_code error; !exists(temporary, error)) {
        create_directories(destination.parent_path(), error);
        require(!error, "cannot write {}: {}", path.string(), error.message());
        requireReplaceable(path);
        m_pending.push_back({path, temporary});
        flags = O_CREAT | O_EXCL;
    }
    do {
        RunningJob::checkCancelled();
        const std::string_view piece = bytes.substr(0, pieceBytes);
        withWritable(temporary, std::exchange(flags, O_APPEND), path,
                     [&](int descriptor) { return writeAll(descriptor, piece); });
        bytes.remove_prefix(piece.size());
    } while (!bytes.empty());
}

void FileTransaction::commit() {
    // Flushing a file takes milliseconds, so many files are flushed with their whole file system instead.
    const bool areMany = m_pending.size() > 64;
    std::vector<Replacement> replacements;
    for (const Pending& file : m_pending) {
        RunningJob::checkCancelled();
        withWritable(file.temporary, 0, file.path, [&](int descriptor) {
            copyOwnership(file.path, descriptor);
            return (!areMany ? fsync(descriptor) : &file == &m_pending.back() ? syncfs(descriptor) : 0) == 0;
        });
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
