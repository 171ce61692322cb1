#include "engine/backends/cuda/disk_cache.h"

#include <cstdlib>

#include "engine/base/error.h"

namespace kerf::cuda {
namespace {

std::string hashOf(std::string_view text) { return fmt::format("{:016x}", std::hash<std::string_view>()(text)); }

/// What stands before the value in a file. It tells apart keys of one hash, and shows damage.
std::string headerOf(const std::string& key, std::string_view value) { return key + hashOf(value); }

}  // namespace

Path DiskCache::usualFolder() {
    if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache && *cache) return Path(cache) / "kerf/cuda";
    const char* home = std::getenv("HOME");
    return home && *home ? Path(home) / ".cache/kerf/cuda" : Path();
}

Path DiskCache::fileOf(const std::string& key) const { return m_folder / hashOf(key); }

std::optional<std::string> DiskCache::find(const std::string& key) const {
    if (m_folder.empty()) return std::nullopt;
    try {
        const std::string file = readFile(fileOf(key));
        std::string value = file.substr(std::min(headerOf(key, "").size(), file.size()));
        if (file.starts_with(headerOf(key, value))) return value;
        return std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

void DiskCache::add(const std::string& key, const std::string& value) const {
    try {
        if (!m_folder.empty()) writeFile(fileOf(key), headerOf(key, value) + value);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a read-only home must not stop a run.
    }
}

}  // namespace kerf::cuda
