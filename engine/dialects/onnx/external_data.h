#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/base/files.h"

namespace kerf::onnx {

/// The files beside a model that hold its weights, by the locations that the model gives.
class ExternalData {
public:
    /// Refuses a location that leaves the model's folder. A link may lead to the folder where the model's own link
    /// leads, which is how a Hugging Face cache is laid out. Gives the file's size.
    uint64_t add(const Path& model, const std::string& location);

    std::shared_ptr<const InputFile> open(const std::string& location) const;
    uint64_t size(const std::string& location) const { return m_files.at(location).size; }
    /// Each location with its path, sorted.
    std::vector<std::pair<std::string, Path>> files() const;

private:
    struct File {
        Path path;
        uint64_t size = 0;
        std::filesystem::file_time_type modified;
        /// Null past the first few: some exporters write a file for each weight, more than a process may hold open.
        std::shared_ptr<const InputFile> held;
    };
    std::map<std::string, File> m_files;
};

}  // namespace kerf::onnx
