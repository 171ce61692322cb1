#pragma once

#include <optional>

#include "engine/base/files.h"

namespace kerf::cuda {

/// Remembers compiled kernels and chosen algorithms between runs of Kerf. Where it cannot, they are just made again.
class DiskCache {
public:
    /// kerf/cuda in the user's cache folder; empty if there is none.
    static Path usualFolder();
    explicit DiskCache(Path folder) : m_folder(std::move(folder)) {}

    /// Both are safe from any thread.
    std::optional<std::string> find(const std::string& key) const;
    void add(const std::string& key, const std::string& value) const;

private:
    Path fileOf(const std::string& key) const;

    Path m_folder;
};

}  // namespace kerf::cuda
