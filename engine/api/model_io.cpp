#include "engine/api/model_io.h"

#include "engine/base/running_job.h"
#include "engine/base/text.h"
#include "engine/ir/shapes/shapes_file.h"

namespace kerf {
namespace {

bool isNamedAsNet(const Path& path) {
    const std::string extension = lowercase(path.extension().string());
    return extension != ".txt" && std::ranges::any_of(Registry<Dialect>::all(), [&](const Dialect* dialect) {
               const bool isRead =
                   dialect->savesAs(path) || std::ranges::count(dialect->traits().readOnlyExtensions, extension) > 0;
               return isRead && !dialect->isNamedAsWeights(path);
           });
}

Path netInFolder(const Path& folder) {
    std::vector<Path> nets;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
        if (isNamedAsNet(entry.path()) && !entry.is_directory(error)) nets.push_back(entry.path());
    }
    const auto isPredictNet = [](const Path& path) {
        return lowercase(path.stem().string()).find("predict") != std::string::npos;
    };
    if (std::ranges::count_if(nets, isPredictNet) == 1) return *std::ranges::find_if(nets, isPredictNet);
    require(!nets.empty(), "the folder {} holds no net", folder.string());
    std::ranges::sort(nets);
    if (nets.size() == 1) return nets[0];
    fail("the folder {} holds {} nets, such as {} and {}; name one", folder.string(), nets.size(),
         nets[0].filename().string(), nets[1].filename().string());
}

}  // namespace

Model loadModel(const Path& path, const LoadOptions& options) {
    const RunningJob job(options.progress);
    std::error_code ignored;
    const Path file = is_directory(path, ignored) ? netInFolder(path) : path;
    options.progress.report("Reading");
    const Dialect& dialect = dialectOfFile(file);
    require(dialect.traits().hasInitNet || options.init.empty(), "{} is in {} format, which takes no init net",
            file.string(), dialect.name());
    try {
        return dialect.read(file, options);
    } catch (const Error& error) {
        if (std::string_view(error.what()).starts_with(file.string())) throw;
        fail("{}: {}", file.string(), error.what());
    }
}

ShapeHints loadShapes(const Path& path) {
    for (const Dialect* dialect : Registry<Dialect>::all()) {
        if (const auto* file = dialect->find<ShapesFile>()) return file->read(path);
    }
    fail("{}: Kerf reads no files of shapes", path.string());
}

}  // namespace kerf
