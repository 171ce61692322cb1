#include "engine/api/model_io.h"

#include <array>

#include "engine/api/readers.h"
#include "engine/base/replacement.h"
#include "engine/base/running_job.h"
#include "engine/base/text.h"
#include "engine/base/text_message.h"

namespace kerf {
namespace {

struct Signature {
    size_t offset;
    std::string_view bytes;
    std::string_view meaning;
};

/// Files that people take for nets.
constexpr std::array<Signature, 12> foreignFiles = {{
    {0, "PK\3\4", "a zip archive, such as a PyTorch or Keras file; export the model to ONNX"},
    {0, "\x80\2\x8A\x0A", "a PyTorch pickle; export the model to ONNX"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; export the model to ONNX"},
    {4, "TFL3", "a TensorFlow Lite model; convert it to ONNX"},
    {4, "ORTM", "in ONNX Runtime's own format; open the .onnx file that it was made from"},
    {0, "GGUF", "a GGUF file"},
    {8, "{\"", "a safetensors file, which holds weights and no net"},
    {0, "version https://git-lfs", "a Git LFS pointer; run \"git lfs pull\" to get the file itself"},
    {0, "\x1F\x8B", "compressed with gzip; unpack it first"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89PNG", "a picture"},
    {0, "%PDF", "a PDF document"},
}};

Path netInFolder(const Path& folder) {
    constexpr std::array<std::string_view, 7> extensions = {".onnx",  ".pb",  ".pbtxt", ".prototxt",
                                                            ".model", ".mdl", ".minidb"};
    std::vector<Path> nets;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
        const std::string extension = lowercase(entry.path().extension().string());
        const bool holdsNet = extension == ".onnx" || !caffe2::isNamedAsInit(entry.path());
        if (holdsNet && std::ranges::count(extensions, extension) > 0 && !entry.is_directory(error))
            nets.push_back(entry.path());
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

/// A net must not take the place of weights, even if the user names their file.
void requireNoWeightsAt(const Path& net, const Model& model, NearbyModels& nearby) {
    std::error_code missing;
    if (!exists(net, missing)) return;
    for (size_t i = 1; i < model.files.size(); ++i) {
        require(!equivalent(model.files[i], net, missing),
                "saving {} would replace a file that the net itself needs; choose another name", net.string());
    }
    if (model.format == Format::Onnx) return;
    for (const Path& reader : nearby.readersOf(net, model.format))
        fail("saving {} would replace a file that {} needs; choose another name", net.string(), reader.string());
}

}  // namespace

Format formatOf(const Path& path) {
    const InputFile file(path);
    require(file.size() > 0, "{} is empty", path.string());
    const std::string start = file.read(0, std::min<uint64_t>(file.size(), 4096));
    for (const auto& [offset, bytes, meaning] : foreignFiles) {
        require(offset > start.size() || start.compare(offset, bytes.size(), bytes) != 0,
                "{} is not a Caffe2 or ONNX net: it is {}", path.string(), meaning);
    }
    if (looksLikeText(start)) return start.find("ir_version") != std::string::npos ? Format::Onnx : Format::Caffe2;
    // A ModelProto opens with the integer ir_version, where a NetDef has a string or an op. A minidb opens with a
    // length of four bytes.
    return start[0] == '\x08' && start.compare(1, 3, std::string(3, '\0')) != 0 ? Format::Onnx : Format::Caffe2;
}

Model loadModel(const Path& path, const LoadOptions& options) {
    const RunningJob job(options.progress);
    std::error_code ignored;
    const Path file = is_directory(path, ignored) ? netInFolder(path) : path;
    options.progress.report("Reading");
    const Format format = formatOf(file);
    require(format == Format::Caffe2 || options.init.empty(), "{} is an ONNX model, which takes no init net",
            file.string());
    try {
        return format == Format::Onnx ? onnx::read(file, options) : caffe2::read(file, options);
    } catch (const Error& error) {
        if (std::string_view(error.what()).starts_with(file.string())) throw;
        fail("{}: {}", file.string(), error.what());
    }
}

Path netPathFor(const Model& model, const Path& path) {
    std::error_code ignored;
    const std::string extension = is_directory(path, ignored) ? "" : lowercase(path.extension().string());
    const bool isCaffe2File = extension == ".pb" || extension == ".pbtxt";
    require(model.format == Format::Onnx ? !isCaffe2File : extension != ".onnx",
            "cannot write {}: the net is in {} format", path.string(), model.format);
    if (model.format == Format::Onnx) return extension == ".onnx" ? path : path / "model.onnx";
    return isCaffe2File || (!extension.empty() && isTextPath(path)) ? path : path / "predict_net.pb";
}

Path writeModel(const Model& model, const Path& path, SaveGate& gate, ModelTransaction& files,
                const Progress& progress) {
    Path net = netPathFor(model, path);
    const Model checked = withContext("cannot write " + net.string(), [&] { return gate.pass(model, progress); });
    if (model.format == Format::Caffe2) {
        caffe2::write(checked, net, net != path, files, progress);
    } else {
        onnx::write(checked, net, files, progress);
    }
    return net;
}

Path saveModel(const Model& model, const Path& path, const Progress& progress) {
    const RunningJob job(progress);
    Path net = netPathFor(model, path);
    ModelTransaction files(model, {net});
    if (model.files.empty() || locationOf(model.files[0]) != locationOf(net)) {
        requireNoWeightsAt(net, model, files.nearby());
        if (std::error_code missing; net != path && exists(net, missing)) {
            files.keepExistingFiles(
                fmt::format("the folder already holds another net, {}; name that file to replace it, or choose "
                            "another name",
                            net.string()));
        }
    }
    SaveGate gate(model);
    writeModel(model, path, gate, files, progress);
    files.commit();
    return net;
}

}  // namespace kerf
