#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/platform/file_io.h"

namespace kerf {

using Path = std::filesystem::path;

/// A file held open for later reads. It outlives a rename over its path, and refuses to read once rewritten in place.
class InputFile {
public:
    explicit InputFile(Path path);

    const Path& path() const { return m_path; }
    uint64_t size() const { return m_status.size; }
    /// Safe from any thread.
    void read(uint64_t offset, uint64_t size, void* destination) const;
    std::string read(uint64_t offset, uint64_t size) const;

private:
    Path m_path;
    platform::Descriptor m_file;
    platform::FileStatus m_status;
};

std::string readFile(const Path& path);
/// The file's bytes without a UTF-8 byte-order mark.
std::string readTextFile(const Path& path);
std::string_view withoutByteOrderMark(std::string_view text);

/// Files that appear together or not at all: each is written beside its place, and commit() moves them there.
class FileTransaction {
public:
    FileTransaction() = default;
    ~FileTransaction();
    FileTransaction(const FileTransaction&) = delete;
    FileTransaction& operator=(const FileTransaction&) = delete;

    /// Adds bytes to the end of the new `path`, making its folder if need be.
    void append(const Path& path, std::string_view bytes);
    void commit();

private:
    struct Pending {
        Path path;
        Path temporary;
    };
    std::vector<Pending> m_pending;
};

/// Replaces `path` atomically.
void writeFile(const Path& path, std::string_view bytes);

}  // namespace kerf
