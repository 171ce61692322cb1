#include "engine/base/replacement.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <set>

#include "engine/base/error.h"
#include "engine/base/platform/file_io.h"
#include "engine/base/platform/system.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

namespace fs = std::filesystem;
using Files = std::span<const Replacement>;

/// A hidden file is named .kerf-THREAD-TIME.KEY, perhaps with a suffix. KEY says what it stands in for.
constexpr std::string_view hiddenPrefix = ".kerf-";

bool isHidden(const Path& name) { return name.native().starts_with(hiddenPrefix); }

/// Hidden names are short, because a link of under 60 bytes needs no block of its own, and freeing a block can take
/// milliseconds.
std::string shortText(uint64_t number) {
    std::array<char, 13> digits{};
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, 36).ptr};
}

std::string keyOf(const Path& destination) { return shortText(hash_value(destination)); }

std::string keyOf(Files files) {
    size_t sum = 0;
    for (const Replacement& file : files) sum += hash_value(file.destination);
    return shortText(sum);
}

void discard(const Path& path) {
    std::error_code ignored;
    remove_all(path, ignored);
}

/// Changes several files with one rename. Each destination first becomes a symbolic link that leads to its old content
/// by way of the link `current`:
///
///     destination -> FOLDER/current/3      FOLDER/current -> old      FOLDER/old/3 -> a hard link to the old file
///                                                                     FOLDER/new/3 -> the temporary
///
/// Then `current` is pointed at `new`, and last the temporaries take the place of the links.
class LinkSwap {
public:
    explicit LinkSwap(Files files)
        : m_files(files), m_folder(Path(files[0].temporary).replace_extension(keyOf(files))) {}

    /// Whether a link with this target stands in for a destination.
    static bool owns(const Path& target) {
        return target.parent_path().filename() == "current" && isHidden(target.parent_path().parent_path().filename());
    }

    /// Touches no destination. False where the file system has no links.
    bool prepare() const {
        try {
            for (const char* side : {"old", "new"}) create_directories(m_folder / side);
            create_symlink("old", m_folder / "current");
            create_symlink("new", m_folder / "next");
            for (const Replacement& file : m_files) {
                link(entry("current", file), placeholderFor(file));
                link(file.temporary, entry("new", file));
                if (!exists(file.destination)) continue;
                keepOldCopy(file);
                link(oldCopyOf(file), entry("old", file));
            }
            return true;
        } catch (const fs::filesystem_error& error) {
            clear();
            const int cause = error.code().value();
            if (cause == EPERM || cause == EOPNOTSUPP || cause == ENOSYS || cause == EXDEV) return false;
            throw;
        }
    }

    /// False if links had to stay. They lead to the new files.
    bool run() const {
        size_t linked = 0;
        try {
            for (; linked < m_files.size(); ++linked)
                rename(placeholderFor(m_files[linked]), m_files[linked].destination);
            rename(m_folder / "next", m_folder / "current");
        } catch (const fs::filesystem_error&) {
            if (std::ranges::all_of(m_files.first(linked), restore)) clear();
            throw;
        }
        if (!std::ranges::all_of(m_files, moveNewFile)) return false;
        clear();
        return true;
    }

private:
    static Path oldCopyOf(const Replacement& file) { return file.temporary.string() + ".old"; }
    static Path placeholderFor(const Replacement& file) { return file.temporary.string() + ".link"; }

    /// A relative one, so that it survives a move of the folder.
    static void link(const Path& target, const Path& name) {
        create_symlink(target.lexically_relative(name.parent_path()), name);
    }

    /// A link of the user's is kept as a link, so that restore() brings it back and its target may be anywhere.
    static void keepOldCopy(const Replacement& file) {
        if (is_symlink(file.destination) && !owns(read_symlink(file.destination))) {
            copy_symlink(file.destination, oldCopyOf(file));
        } else {
            create_hard_link(canonical(file.destination), oldCopyOf(file));
        }
    }

    static bool moveNewFile(const Replacement& file) {
        std::error_code error;
        rename(file.temporary, file.destination, error);
        return !error;
    }

    static bool restore(const Replacement& file) {
        std::error_code error;
        rename(oldCopyOf(file), file.destination, error);
        return !error || (error == std::errc::no_such_file_or_directory && remove(file.destination, error));
    }

    Path entry(const char* side, const Replacement& file) const {
        return m_folder / side / std::to_string(&file - m_files.data());
    }

    void clear() const {
        for (const Replacement& file : m_files) {
            for (const Path& path : {oldCopyOf(file), placeholderFor(file)}) discard(path);
        }
        discard(m_folder);
    }

    Files m_files;
    Path m_folder;
};

/// False if some destination is still a link to a hidden file.
bool moveIntoPlace(Files files) {
    const auto replacesOld = [](const Replacement& file) { return exists(file.destination); };
    if (files.size() > 1 && std::ranges::any_of(files, replacesOld)) {
        if (const LinkSwap all(files); all.prepare()) return all.run();
    }
    for (const Replacement& file : files) rename(file.temporary, file.destination);
    return true;
}

/// Removes what a process that was killed while saving the same files has left. Nothing leads there any more.
void removeLeftovers(const Path& folder, const std::set<std::string>& keys) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
        const Path name = entry->path().filename();
        if (!isHidden(name)) continue;
        const std::vector<std::string> parts = splitList(name.native().substr(hiddenPrefix.size()), '.');
        if (parts.size() < 2 || !keys.contains(parts[1])) continue;
        const int64_t thread = parseInteger(parts[0].substr(0, parts[0].find('-'))).value_or(0);
        if (thread > 0 && !platform::threadExists(thread)) discard(entry->path());
    }
}

}  // namespace

Path locationOf(const Path& path) {
    std::error_code error;
    const Path file = absolute(path, error);
    const Path folder = weakly_canonical(file.parent_path(), error);
    return error ? file : folder / file.filename();
}

Path linkTargetOf(const Path& path) {
    constexpr int maxLinks = 40;
    std::error_code error;
    Path file = absolute(path, error);
    for (int links = 0; links < maxLinks; ++links) {
        const Path target = read_symlink(file, error);
        // A link that an interrupted LinkSwap has left is itself replaced.
        if (error || LinkSwap::owns(target)) break;
        file = file.parent_path() / target;
    }
    return locationOf(file);
}

bool isTemporary(const Path& path) { return isHidden(path.filename()); }

Path temporaryFor(const Path& destination, const Path& sibling) {
    const auto now = uint32_t(std::chrono::system_clock::now().time_since_epoch().count());
    const std::string mark = sibling.empty()
                                 ? fmt::format("{}{}-{}", hiddenPrefix, platform::threadId(), shortText(now))
                                 : sibling.stem().string();
    return destination.parent_path() / fmt::format("{}.{}", mark, keyOf(destination));
}

void replaceTogether(Files files) {
    try {
        if (!moveIntoPlace(files)) return;
    } catch (const fs::filesystem_error& error) {
        for (const Replacement& file : files) discard(file.temporary);
        const auto culprit = std::ranges::find(files, error.path2(), &Replacement::destination);
        fail("cannot write {}: {}", (culprit == files.end() ? files[0] : *culprit).destination.string(),
             error.code().message());
    }
    std::set<Path> folders;
    std::set<std::string> keys{keyOf(files)};
    for (const Replacement& file : files) {
        folders.insert(file.destination.parent_path());
        keys.insert(keyOf(file.destination));
    }
    for (const Path& folder : folders) removeLeftovers(folder, keys);
    // On a file system with a journal, this also flushes all renames before the last.
    if (!files.empty()) platform::flushFolder(files.back().destination.parent_path());
}

}  // namespace kerf
