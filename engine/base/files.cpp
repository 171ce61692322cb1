#include "engine/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <system_error>

#include "engine/base/error.h"

namespace kerf {
namespace {

std::string lastSystemError() { return std::generic_category().message(errno); }

int64_t modificationTime(const struct stat& status) {
    return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

/// Saving over a symbolic link replaces the file that it points to, as an editor would.
Path destinationOf(const Path& path) {
    std::error_code error;
    const Path resolved = weakly_canonical(path, error);
    return error ? path : resolved;
}

/// Opens `file`, runs `work` on it, and reports any failure as one to write `shownAs`.
template <class Work>
void withWritable(const Path& file, int flags, const Path& shownAs, const Work& work) {
    const int descriptor = open(file.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
    const bool done = descriptor >= 0 && work(descriptor);
    const std::string cause = done ? "" : lastSystemError();
    if (descriptor >= 0) close(descriptor);
    require(done, "cannot write {}: {}", shownAs.string(), cause);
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
        const ssize_t count = pread(m_descriptor, static_cast<char*>(destination) + done, size - done, offset + done);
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
    // The temporary's name follows from the path and from a mark that the transaction's files share, so finding it
    // again takes no search.
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    const std::string mark =
        m_pending.empty() ? fmt::format(".kerf-{}-{:x}", gettid(), now) : m_pending[0].temporary.stem().string();
    const Path destination = destinationOf(absolute(path));
    const Path temporary = destination.parent_path() / fmt::format("{}.{:x}", mark, hash_value(destination));
    int flags = O_APPEND;
    if (std::error_code error; !exists(temporary, error)) {
        create_directories(destination.parent_path(), error);
        require(!error, "cannot write {}: {}", path.string(), error.message());
        const std::filesystem::file_status old = status(destination, error);
        require(error != std::errc::filename_too_long, "cannot write {}: {}", path.string(), error.message());
        require(!exists(old) || is_regular_file(old), "cannot write {}: it is not a file", path.string());
        m_pending.push_back({path, temporary});
        flags = O_CREAT | O_EXCL;
    }
    withWritable(temporary, flags, path, [&](int descriptor) {
        while (!bytes.empty()) {
            const ssize_t count = write(descriptor, bytes.data(), bytes.size());
            if (count < 0 && errno != EINTR) return false;
            bytes.remove_prefix(std::max<ssize_t>(count, 0));
        }
        return true;
    });
}

void FileTransaction::commit() {
    // Flushing a file takes milliseconds, so many files are flushed with their whole file system instead.
    const bool areMany = m_pending.size() > 64;
    // All that can fail for want of space happens before the first rename.
    for (const Pending& file : m_pending) {
        withWritable(file.temporary, 0, file.path, [&](int descriptor) {
            struct stat old{};
            if (stat(file.path.c_str(), &old) == 0) fchmod(descriptor, old.st_mode & 0777);
            return (!areMany ? fsync(descriptor) : &file == &m_pending.back() ? syncfs(descriptor) : 0) == 0;
        });
    }
    for (const Pending& file : m_pending) {
        if (rename(file.temporary.c_str(), destinationOf(absolute(file.path)).c_str()) != 0) {
            fail("cannot write {}: {}", file.path.string(), lastSystemError());
        }
    }
    m_pending.clear();
}

void writeFile(const Path& path, std::string_view bytes) {
    FileTransaction files;
    files.append(path, bytes);
    files.commit();
}

}  // namespace kerf
