#pragma once

#include <filesystem>

/// The file operations that std::filesystem lacks. Those that give false have set errno.
namespace kerf::platform {

/// Owns a file descriptor, which is negative if it could not be opened.
class Descriptor {
public:
    explicit Descriptor(int number = -1) : m_number(number) {}
    ~Descriptor() { reset(); }
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;

    int number() const { return m_number; }
    bool isOpen() const { return m_number >= 0; }
    /// Closes the present one. False if that fails.
    bool reset(int number = -1);

private:
    int m_number;
};

struct FileStatus {
    bool isRegular = false;
    uint64_t size = 0;
    int64_t modified = 0;

    bool operator==(const FileStatus&) const = default;
};

/// Does not wait for the writer of a named pipe.
Descriptor openForReading(const std::filesystem::path& path);
FileStatus statusOf(const Descriptor& file);
/// Gives the bytes read, which may be fewer than `size`: 0 at the end of the file, and -1 on failure.
int64_t readAt(const Descriptor& file, uint64_t offset, uint64_t size, void* destination);

bool isWritable(const std::filesystem::path& path);
/// With `isNew`, the file must not exist yet.
bool appendToFile(const std::filesystem::path& path, std::string_view bytes, bool isNew);

enum class Flush { None, File, FileSystem };
/// Gives a written file the owner and permissions of `original`, as far as this user may, and flushes it to the disk.
bool finishFile(const std::filesystem::path& path, const std::filesystem::path& original, Flush flush);
/// Makes the renames in a folder outlast a loss of power, if it can.
void flushFolder(const std::filesystem::path& folder);

}  // namespace kerf::platform
