#include "engine/partition/exports/earlier_export.h"

#include <regex>

#include "engine/base/json.h"

namespace kerf {
namespace {

/// Only names that Kerf gives count. The first manifests have no sizes.
std::map<Path, const Dialect*> netsIn(const Json& manifest, const Path& folder) {
    const std::regex ownName(R"((?:part_\d{1,9}|cut_net)(\.\w+)?)");
    std::set<std::string> names{manifest.value("cut_net", "")};
    for (const Json& part : manifest.at("parts")) names.insert(part.at("path").get<std::string>());
    const Json listed = manifest.value("file_bytes", Json::object());
    std::map<std::string, uint64_t> sizes;
    for (const auto& entry : listed.items()) sizes[entry.key()] = entry.value().get<uint64_t>();
    std::map<Path, const Dialect*> nets;
    for (const std::string& name : names) {
        std::smatch match;
        if (!std::regex_match(name, match, ownName)) continue;
        for (const Dialect* dialect : Registry<Dialect>::all()) {
            if (match[1] != partExtension(*dialect)) continue;
            const Path net = match[1].matched ? folder / name : folder / name / dialect->traits().netInFolder;
            std::error_code missing;
            const uint64_t size = file_size(net, missing);
            if (!missing && (!sizes.contains(name) || sizes.at(name) == size)) nets.emplace(net, dialect);
        }
    }
    return nets;
}

}  // namespace

std::string partExtension(const Dialect& dialect) {
    return std::string(dialect.traits().hasInitNet ? "" : dialect.traits().extensions.front());
}

EarlierExport::EarlierExport(Path folder, const Model& source) : m_folder(std::move(folder)) {
    const Path manifest = m_folder / manifestName;
    if (std::error_code missing; !is_regular_file(manifest, missing)) return;
    try {
        m_nets = withJsonErrors([&] { return netsIn(parseJson(readFile(manifest)), m_folder); });
    } catch (const Error&) {
        fail("the export would replace {}, which is not that of an earlier export; choose another folder",
             manifest.string());
    }
    for (const auto& [net, dialect] : m_nets) {
        std::error_code missing;
        require(source.files.empty() || !equivalent(source.files[0], net, missing),
                "the export would replace {}, which the net is read from; choose another folder", net.string());
    }
}

std::vector<Path> EarlierExport::nets() const {
    std::vector<Path> paths;
    for (const auto& [net, dialect] : m_nets) paths.push_back(net);
    return paths;
}

void EarlierExport::requireFree(const Path& net) const {
    std::error_code missing;
    require(m_nets.contains(net) || !exists(net, missing),
            "the export would replace {}, which is not as an earlier export left it; move it, or choose another folder",
            net.string());
}

std::vector<Path> EarlierExport::filesLeftBy(ModelTransaction& next) const {
    std::vector<Path> files;
    for (const auto& [net, dialect] : m_nets) {
        if (!next.sizeOf(net)) files.push_back(net);
        for (const Path& read : next.nearby().filesOf(net, *dialect)) {
            const Path file = net.parent_path() / read.filename();
            const bool hasOwnName = dialect->isSideFileName(net, file.filename().string());
            if (hasOwnName && !next.sizeOf(file) && next.isFree(file, *dialect)) files.push_back(file);
        }
    }
    return files;
}

void EarlierExport::remove(const std::vector<Path>& files) const {
    std::error_code ignored;
    for (const Path& file : files) std::filesystem::remove(file, ignored);
    for (const auto& [net, dialect] : m_nets) {
        if (partExtension(*dialect).empty() && !is_symlink(net.parent_path(), ignored))
            std::filesystem::remove(net.parent_path(), ignored);
    }
}

}  // namespace kerf
