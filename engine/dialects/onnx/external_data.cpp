#include "engine/dialects/onnx/external_data.h"

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace kerf::onnx {
namespace {

constexpr size_t filesHeldOpen = 64;

bool climbsOut(const Path& relative) { return relative.empty() || *relative.begin() == ".."; }

Path checkedPath(const Path& model, const std::string& location) {
    const Path relative = Path(location).lexically_normal();
    require(!location.empty(), "its external data has no location");
    require(relative.is_relative() && !climbsOut(relative) && location.find('\0') == std::string::npos,
            "its external data \"{}\" lies outside the model's folder", printable(location));
    const Path folder = absolute(model).parent_path();
    const Path path = folder / relative;
    std::error_code error;
    require(is_regular_file(path, error), "its external data is missing: there is no file {}", path.string());
    const Path target = canonical(path);
    require(!climbsOut(target.lexically_relative(canonical(folder))) ||
                target.parent_path() == canonical(model).parent_path(),
            "its external data \"{}\" is a link that leads outside the model's folder", printable(location));
    return model.parent_path() / relative;
}

}  // namespace

uint64_t ExternalData::add(const Path& model, const std::string& location) {
    if (m_files.contains(location)) return size(location);
    const auto file = std::make_shared<const InputFile>(checkedPath(model, location));
    const bool hold = m_files.size() < filesHeldOpen;
    m_files[location] = {file->path(), file->size(), last_write_time(file->path()), hold ? file : nullptr};
    return file->size();
}

std::shared_ptr<const InputFile> ExternalData::open(const std::string& location) const {
    const File& file = m_files.at(location);
    if (file.held) return file.held;
    auto opened = std::make_shared<const InputFile>(file.path);
    std::error_code error;
    require(opened->size() == file.size && last_write_time(file.path, error) == file.modified,
            "{} has changed since the model was opened", file.path.string());
    return opened;
}

std::vector<std::pair<std::string, Path>> ExternalData::files() const {
    std::vector<std::pair<std::string, Path>> list;
    for (const auto& [location, file] : m_files) list.emplace_back(location, file.path);
    return list;
}

}  // namespace kerf::onnx
