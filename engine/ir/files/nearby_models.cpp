#include "engine/ir/files/nearby_models.h"

#include "engine/api/readers.h"
#include "engine/base/replacement.h"
#include "engine/base/text.h"
#include "engine/base/text_message.h"
#include "engine/dialects/caffe2/net_files.h"

namespace kerf {
namespace {

namespace fs = std::filesystem;

/// Reading every file as a Caffe2 net would take too long, since any text may be one.
bool isNamedAsCaffe2Net(const Path& path) {
    const std::string name = lowercase(path.filename().string());
    const auto isInName = [&](const char* part) { return name.find(part) != std::string::npos; };
    return std::ranges::any_of(std::array{".pb", ".prototxt", ".model", ".mdl", "net", "predict"}, isInName) &&
           !caffe2::isNamedAsInit(path);
}

/// Empty also for a file that is no net of that format.
std::vector<Path> filesReadBy(const Path& net, Format format) {
    if (format == Format::Caffe2 && !isNamedAsCaffe2Net(net)) return {};
    try {
        if (formatOf(net) != format) return {};
        if (format == Format::Onnx) return onnx::dataFilesOf(net);
        const Model model = loadModel(net);
        if (model.graph->nodes.empty()) return {};
        return {model.files.begin() + 1, model.files.end()};
    } catch (const Error&) {
        return {};
    }
}

bool holdsNet(const Path& path) {
    try {
        if (formatOf(path) == Format::Onnx) {
            onnx::dataFilesOf(path);
            return true;
        }
        return caffe2::holdsOpsOrWeights(path);
    } catch (const Error&) {
        return false;
    }
}

bool holdsText(const Path& path) {
    const InputFile file(path);
    return looksLikeText(file.read(0, std::min<uint64_t>(file.size(), 4096)));
}

}  // namespace

void NearbyModels::scan(const Path& folder, Format format) {
    if (!m_scanned.emplace(folder, format).second) return;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
        const Path& net = entry->path();
        if (std::error_code unreadable; !entry->is_regular_file(unreadable) || isTemporary(net)) continue;
        for (const Path& file : filesReadBy(net, format)) {
            m_files[net].push_back(locationOf(file));
            for (const Path& name : std::set{locationOf(file), linkTargetOf(file)}) m_readers[name].push_back(net);
        }
    }
}

std::vector<Path> NearbyModels::readersOf(const Path& file, Format format) {
    const Path location = locationOf(file);
    scan(location.parent_path(), format);
    if (format == Format::Onnx) scan(location.parent_path().parent_path(), format);
    return m_readers[location];
}

std::vector<Path> NearbyModels::filesOf(const Path& net, Format format) {
    const Path location = locationOf(net);
    scan(location.parent_path(), format);
    return m_files[location];
}

std::optional<Path> NearbyModels::netMisledBy(const Path& net) {
    const Path folder = locationOf(net).parent_path();
    scan(folder, Format::Caffe2);
    for (auto entry = m_files.upper_bound(folder); entry != m_files.end(); ++entry) {
        const auto& [other, files] = *entry;
        if (*other.lexically_relative(folder).begin() == "..") break;
        if (other.parent_path() != folder || other.filename() == net.filename()) continue;
        const Path init = caffe2::findInitFile(other).path;
        if (std::ranges::count(files, init) > 0 && caffe2::findInitFile(other, net).path != init) return other;
    }
    return std::nullopt;
}

void requireNoModelAt(const std::vector<Path>& paths, bool mayBeTextNet) {
    NearbyModels nearby;
    for (const Path& path : paths) {
        if (std::error_code missing; !is_regular_file(path, missing)) continue;
        const bool isText = holdsText(path);
        const bool isNetAllowed = mayBeTextNet && isText && !caffe2::isNamedAsInit(path);
        require(isNetAllowed || !holdsNet(path), "saving {} would replace a net or its weights; choose another name",
                path.string());
        // This saves reading the nets around a plan or a profile each time that it is saved again.
        if (isText && !path.filename().string().ends_with("value_info.json")) continue;
        for (const Path& name : std::set{locationOf(path), linkTargetOf(path)}) {
            for (const Path& net : nearby.readersOf(name, isText ? Format::Caffe2 : Format::Onnx))
                fail("saving {} would replace a file that {} needs; choose another name", path.string(), net.string());
        }
    }
}

void writeUnlessModel(const Path& path, std::string_view bytes) {
    requireNoModelAt({path});
    writeFile(path, bytes);
}

}  // namespace kerf
