#include "engine/dialects/onnx/dialect.h"
#include "engine/dialects/onnx/source.h"
#include "engine/ir/files/model_transaction.h"

namespace kerf::onnx {

std::vector<Path> dataFilesOf(const Path& path) {
    ModelProto message;
    DeferredFiles().parse(path, message);
    require(message.has_graph(), "this is not an ONNX model: it holds no graph");
    std::set<Path> files;
    forEachTensor(message, [&](const TensorProto& tensor) {
        for (const StringStringEntryProto& entry : tensor.external_data()) {
            if (entry.key() == "location") files.insert(path.parent_path() / Path(entry.value()).lexically_normal());
        }
    });
    return {files.begin(), files.end()};
}

Path freeDataPath(const Path& model, ModelTransaction& files) {
    for (int number = 1;; ++number) {
        Path data = fmt::format("{}{}.data", model.string(), number == 1 ? "" : fmt::format(".{}", number));
        if (files.isFree(data, dialect())) return data;
    }
}

}  // namespace kerf::onnx
