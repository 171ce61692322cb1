#include "engine/base/platform/file_io.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tuple>
#include <utility>

namespace kerf::platform {

namespace fs = std::filesystem;

bool Descriptor::reset(int number) {
    const int old = std::exchange(m_number, number);
    return old < 0 || close(old) == 0;
}

Descriptor openForReading(const fs::path& path) {
    return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

FileStatus statusOf(const Descriptor& file) {
    struct stat status{};
    fstat(file.number(), &status);
    return {S_ISREG(status.st_mode), uint64_t(status.st_size),
            status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

int64_t readAt(const Descriptor& file, uint64_t offset, uint64_t size, void* destination) {
    return TEMP_FAILURE_RETRY(pread(file.number(), destination, size, offset));
}

bool isWritable(const fs::path& path) { return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0; }

bool appendToFile(const fs::path& path, std::string_view bytes, bool isNew) {
    Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC | (isNew ? O_CREAT | O_EXCL : O_APPEND), 0666));
    if (!file.isOpen()) return false;
    for (uint64_t size = lseek(file.number(), 0, SEEK_END); !bytes.empty();) {
        const ssize_t count = TEMP_FAILURE_RETRY(write(file.number(), bytes.data(), bytes.size()));
        if (count < 0) return false;
        bytes.remove_prefix(count);
        // The last flush cannot be cancelled, so it is kept short by writing back as the file grows.
        constexpr uint64_t writeBackBytes = 32 << 20;
        const bool isDue = (size + count) / writeBackBytes > size / writeBackBytes;
        size += count;
        constexpr int waitAndWrite = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE;
        if (isDue && sync_file_range(file.number(), 0, 0, waitAndWrite) != 0 && errno != ENOSYS) return false;
    }
    return file.reset();  // A network file system may report a full disk only now.
}

bool finishFile(const fs::path& path, const fs::path& original, Flush flush) {
    Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file.isOpen()) return false;
    if (struct stat old{}; lstat(original.c_str(), &old) == 0 && !S_ISLNK(old.st_mode)) {
        if (fchown(file.number(), old.st_uid, old.st_gid) != 0) std::ignore = fchown(file.number(), -1, old.st_gid);
        fchmod(file.number(), old.st_mode & 0777);
    }
    return (flush == Flush::None || (flush == Flush::File ? fsync : syncfs)(file.number()) == 0) && file.reset();
}

void flushFolder(const fs::path& folder) {
    const Descriptor file(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (file.isOpen()) fsync(file.number());
}

}  // namespace kerf::platform
