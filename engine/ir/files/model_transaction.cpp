#include "engine/ir/files/model_transaction.h"

#include "engine/base/replacement.h"

namespace kerf {

ModelTransaction::ModelTransaction(const Model& source, const std::vector<Path>& replacedNets)
    : m_dialect(*source.dialect), m_sourceNet(source.files.empty() ? Path() : locationOf(source.files[0])) {
    for (const Path& file : source.files) m_sourceFiles.insert({locationOf(file), linkTargetOf(file)});
    for (const Path& net : replacedNets) m_replacedNets.insert(locationOf(net));
}

bool ModelTransaction::isReplaced(const Path& net) const {
    return m_replacedNets.contains(net) || m_replacedNets.contains(linkTargetOf(net));
}

std::optional<Path> ModelTransaction::otherReaderOf(const Path& file, const Dialect& dialect) {
    if (m_sourceFiles.contains(locationOf(file)) && !isReplaced(m_sourceNet)) return m_sourceNet;
    for (const Path& net : m_nearby.readersOf(file, dialect)) {
        if (!isReplaced(net)) return net;
    }
    return std::nullopt;
}

bool ModelTransaction::isFree(const Path& file, const Dialect& dialect) {
    if (std::error_code missing; !exists(file, missing)) return true;
    // A file that no net here reads may belong to one elsewhere.
    const bool isOwn = m_sourceFiles.contains(locationOf(file)) || !m_nearby.readersOf(file, dialect).empty();
    return isOwn && !otherReaderOf(file, dialect);
}

void ModelTransaction::claim(const Path& file, const Path& net) {
    std::error_code missing;
    if (!exists(file, missing)) return;
    const std::optional<Path> reader = otherReaderOf(file, m_dialect);
    if (!reader && exists(net, missing)) return;
    m_refusals[file] = fmt::format("saving {} would replace {}, which {}; choose another name", net.string(),
                                   file.string(), reader ? reader->string() + " needs" : "another net may need");
}

void ModelTransaction::append(const Path& path, std::string_view bytes) {
    const auto [entry, isNew] = m_files.try_emplace(path);
    File& file = entry->second;
    if (isNew) {
        file.refusal = m_refusal.empty() && m_refusals.contains(path) ? m_refusals.at(path) : m_refusal;
        if (std::error_code missing; !file.refusal.empty() && exists(path, missing))
            file.kept = std::make_unique<InputFile>(path);
    }
    if (file.kept) {
        const bool fits = bytes.size() <= file.kept->size() - file.size;
        require(fits && file.kept->read(file.size, bytes.size()) == bytes, "{}", file.refusal);
    } else {
        m_transaction.append(path, bytes);
    }
    file.size += bytes.size();
}

std::optional<uint64_t> ModelTransaction::sizeOf(const Path& path) const {
    const auto found = m_files.find(path);
    return found == m_files.end() ? std::nullopt : std::optional(found->second.size);
}

void ModelTransaction::commit() {
    for (const auto& [path, file] : m_files) require(!file.kept || file.size == file.kept->size(), "{}", file.refusal);
    m_transaction.commit();
}

}  // namespace kerf
