#include "engine/ir/files/nearby_models.h"

#include "engine/base/replacement.h"
#include "engine/base/text_message.h"

namespace kerf {
namespace {

namespace fs = std::filesystem;

/// Empty also for a file that is no net of that dialect.
std::vector<Path> filesReadBy(const Path& net, const Dialect& dialect) {
    try {
        return dialect.sideFilesOf(net);
    } catch (const Error&) {
        return {};
    }
}

/// With `mayBeNet`, only weights count.
bool holdsModel(const Path& path, bool mayBeNet) {
    try {
        const Dialect& dialect = dialectOfFile(path);
        return (!mayBeNet || dialect.isNamedAsWeights(path)) && dialect.holdsModel(path);
    } catch (const Error&) {
        return false;
    }
}

bool holdsText(const Path& path) {
    const InputFile file(path);
    return looksLikeText(file.read(0, std::min<uint64_t>(file.size(), 4096)));
}

}  // namespace

void NearbyModels::scan(const Path& folder, const Dialect& dialect) {
    if (!m_scanned.emplace(folder, &dialect).second) return;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
        const Path& net = entry->path();
        if (std::error_code unreadable; !entry->is_regular_file(unreadable) || isTemporary(net)) continue;
        for (const Path& file : filesReadBy(net, dialect)) {
            m_files[net].push_back(locationOf(file));
            for (const Path& name : std::set{locationOf(file), linkTargetOf(file)}) m_readers[name].push_back(net);
        }
    }
}

std::vector<Path> NearbyModels::readersOf(const Path& file, const Dialect& dialect) {
    const Path location = locationOf(file);
    scan(location.parent_path(), dialect);
    if (!dialect.traits().hasInitNet) scan(location.parent_path().parent_path(), dialect);
    return m_readers[location];
}

std::vector<Path> NearbyModels::filesOf(const Path& net, const Dialect& dialect) {
    const Path location = locationOf(net);
    scan(location.parent_path(), dialect);
    return m_files[location];
}

std::vector<Path> NearbyModels::netsIn(const Path& folder, const Dialect& dialect) {
    scan(folder, dialect);
    std::vector<Path> nets;
    for (auto entry = m_files.upper_bound(folder); entry != m_files.end(); ++entry) {
        if (*entry->first.lexically_relative(folder).begin() == "..") break;
        if (entry->first.parent_path() == folder) nets.push_back(entry->first);
    }
    return nets;
}

void requireNoModelAt(const std::vector<Path>& paths, bool mayBeTextNet) {
    NearbyModels nearby;
    for (const Path& path : paths) {
        if (std::error_code missing; !is_regular_file(path, missing)) continue;
        const bool isText = holdsText(path);
        require(!holdsModel(path, mayBeTextNet && isText),
                "saving {} would replace a net or its weights; choose another name", path.string());
        for (const Dialect* dialect : Registry<Dialect>::all()) {
            // This saves reading the nets around a plan or a profile each time that it is saved again.
            if (!dialect->mayBeSideFile(path, isText)) continue;
            for (const Path& name : std::set{locationOf(path), linkTargetOf(path)}) {
                for (const Path& net : nearby.readersOf(name, *dialect))
                    fail("saving {} would replace a file that {} needs; choose another name", path.string(),
                         net.string());
            }
        }
    }
}

void writeUnlessModel(const Path& path, std::string_view bytes) {
    requireNoModelAt({path});
    writeFile(path, bytes);
}

}  // namespace kerf
