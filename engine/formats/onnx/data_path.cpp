#include "engine/base/text.h"
#include "engine/formats/onnx/source.h"
#include "engine/formats/readers.h"

namespace kerf::onnx {
namespace {

/// False also for a file that is no model.
bool readsFrom(const Path& model, const Path& data) {
    ModelProto message;
    try {
        DeferredFiles().parse(model, message);
    } catch (const Error&) {
        return false;
    }
    bool reads = false;
    forEachTensor(message, [&](const TensorProto& tensor) {
        for (const StringStringEntryProto& entry : tensor.external_data())
            reads = reads || (entry.key() == "location" && Path(entry.value()).lexically_normal() == data.filename());
    });
    return reads;
}

/// Whether another model in the folder reads `data`, as a copy named backup.onnx or model.onnx.bak does.
bool isShared(const Path& model, const Path& data) {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(model.parent_path() / ".", error)) {
        const std::string name = lowercase(entry.path().filename().string());
        if (name.find(".onnx") == std::string::npos || name.ends_with("data")) continue;
        if (canonical(entry.path(), error) != canonical(model, error) && readsFrom(entry.path(), data)) return true;
    }
    return false;
}

}  // namespace

Path freeDataPath(const Path& model) {
    for (int number = 1;; ++number) {
        Path data = number == 1 ? usualDataPath(model) : Path(fmt::format("{}.{}.data", model.string(), number));
        std::error_code missing;
        if (!exists(data, missing) || (readsFrom(model, data) && !isShared(model, data))) return data;
    }
}

}  // namespace kerf::onnx
