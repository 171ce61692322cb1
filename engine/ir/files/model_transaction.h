#pragma once

#include <map>
#include <memory>
#include <set>

#include "engine/ir/files/nearby_models.h"

namespace kerf {

/// A FileTransaction for the files of models, which changes no file of a model that it was not told to replace.
///
/// Bytes for a file that must stay are compared with it instead of written. So saving the same again succeeds, and
/// anything else is an Error.
class ModelTransaction {
public:
    /// `source` is the model from which those that are saved were made.
    ModelTransaction(const Model& source, const std::vector<Path>& replacedNets);

    /// No file that exists may change. `refusal` is the Error if one would.
    void keepExistingFiles(std::string refusal) { m_refusal = std::move(refusal); }
    /// Whether nothing is there, or only the replaced nets read it. Nets of `dialect` are searched.
    bool isFree(const Path& file, const Dialect& dialect);
    /// For a file that `net` needs under just this name: it must stay as it is unless it goes with
    /// the net that is there now, and with no other.
    void claim(const Path& file, const Path& net);
    NearbyModels& nearby() { return m_nearby; }

    void append(const Path& path, std::string_view bytes);
    /// How many bytes were appended; nothing if append() never got the path.
    std::optional<uint64_t> sizeOf(const Path& path) const;
    void commit();

private:
    struct File {
        uint64_t size = 0;
        std::unique_ptr<InputFile> kept{};
        std::string refusal{};
    };

    bool isReplaced(const Path& net) const;
    /// A net that reads the file and stays.
    std::optional<Path> otherReaderOf(const Path& file, const Dialect& dialect);

    const Dialect& m_dialect;
    Path m_sourceNet;
    std::set<Path> m_sourceFiles;
    std::set<Path> m_replacedNets;
    NearbyModels m_nearby;
    std::string m_refusal;
    std::map<Path, std::string> m_refusals;  ///< By claimed file.
    std::map<Path, File> m_files;
    FileTransaction m_transaction;
};

}  // namespace kerf
