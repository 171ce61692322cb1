#include "engine/dialects/onnx/storage.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <limits>

#include "engine/base/replacement.h"
#include "engine/base/text.h"
#include "engine/dialects/onnx/dialect.h"
#include "engine/dialects/onnx/tensors.h"
#include "engine/ir/files/model_transaction.h"

namespace kerf::onnx {
namespace {

constexpr int64_t messageLimit = std::numeric_limits<int32_t>::max();
/// Runtimes need small tensors in the message, since shapes depend on them.
constexpr int64_t smallestExternal = 1024;
constexpr int64_t alignment = 64;
constexpr uint64_t chunkBytes = 16 << 20;

std::string chunkAt(const InputFile& file, uint64_t offset) {
    return file.read(offset, std::min(chunkBytes, file.size() - offset));
}

bool holdsSameBytes(const Path& path, const InputFile& file, const Progress& progress) {
    const InputFile other(path);
    if (other.size() != file.size()) return false;
    for (uint64_t offset = 0; offset < file.size(); offset += chunkBytes) {
        progress.report("Comparing weights", double(offset) / double(file.size()));
        if (chunkAt(other, offset) != chunkAt(file, offset)) return false;
    }
    return true;
}

/// Copies the data files under their own names. Does nothing if that would replace other data, or if the
/// saved model would reach its data through a link, which runtimes refuse.
bool copyExternalData(const ExternalData& data, const Path& path, ModelTransaction& files, const Progress& progress) {
    std::map<Path, std::string> missing;
    for (const auto& [location, original] : data.files()) {
        const Path target = (path.parent_path() / location).lexically_normal();
        if (target == path.lexically_normal()) return false;
        if (linkTargetOf(target) != (locationOf(path).parent_path() / location).lexically_normal()) return false;
        if (std::error_code unreadable; !exists(target, unreadable)) {
            missing[target] = location;
        } else if (!holdsSameBytes(target, *data.open(location), progress)) {
            return false;
        }
    }
    for (const auto& [target, location] : missing) {
        const std::shared_ptr<const InputFile> file = data.open(location);
        files.append(target, {});
        for (uint64_t offset = 0; offset < file->size(); offset += chunkBytes) {
            progress.report("Copying weights", double(offset) / double(file->size()));
            files.append(target, chunkAt(*file, offset));
        }
    }
    return true;
}

/// The one file beside a model that takes its large tensors.
class DataFile {
public:
    DataFile(Path path, ModelTransaction& files) : m_path(std::move(path)), m_files(files) {}

    void store(TensorProto& tensor, const std::string& bytes) {
        const int64_t padding = (alignment - m_size % alignment) % alignment;
        if (padding > 0) m_files.append(m_path, std::string(padding, '\0'));
        m_files.append(m_path, bytes);
        const auto describe = [&](const char* key, const std::string& value) {
            StringStringEntryProto& entry = *tensor.add_external_data();
            entry.set_key(key);
            entry.set_value(value);
        };
        tensor.set_data_location(1);
        describe("location", m_path.filename());
        describe("offset", std::to_string(m_size + padding));
        describe("length", std::to_string(bytes.size()));
        m_size += padding + int64_t(bytes.size());
    }

private:
    Path m_path;
    ModelTransaction& m_files;
    int64_t m_size = 0;
};

/// Writes a message whose sizes are cached, without a second copy of its weights in memory.
void streamTo(const ModelProto& model, const Path& path, ModelTransaction& files) {
    struct Sink final : google::protobuf::io::CopyingOutputStream {
        std::function<void(std::string_view)> append;
        std::exception_ptr failure;

        /// Protobuf calls this from destructors too, so it must not throw.
        bool Write(const void* bytes, int size) override {
            try {
                append({static_cast<const char*>(bytes), size_t(size)});
            } catch (...) {
                failure = std::current_exception();
            }
            return !failure;
        }
    } sink;
    sink.append = [&](std::string_view bytes) { files.append(path, bytes); };
    {
        constexpr int bufferBytes = 128 << 10;
        google::protobuf::io::CopyingOutputStreamAdaptor buffer(&sink, bufferBytes);
        google::protobuf::io::CodedOutputStream out(&buffer);
        out.EnableAliasing(true);
        model.SerializeWithCachedSizes(&out);
    }
    if (sink.failure) std::rethrow_exception(sink.failure);
}

/// Reads raw data that was left on disk straight into its field. False if something else was left there.
bool restoreRawData(const Source& source, TensorProto& tensor) {
    const int64_t size = tensor.data_type() == int(DType::String) ? -1 : rawSize(source, tensor);
    if (size < 0 || uint64_t(size) > tensor.kerf_deferred().size()) return false;
    std::string bytes(size, '\0');
    if (!source.deferred.readPayload(tensor.kerf_deferred(), TensorProto::kRawDataFieldNumber, bytes.data(), size))
        return false;
    tensor.clear_kerf_deferred();
    tensor.set_raw_data(std::move(bytes));
    return true;
}

}  // namespace

int64_t TensorStorage::Pending::size() const {
    return weight ? weight->type().bytes().value() : rawSize(*source, *message);
}

void TensorStorage::Pending::clear() const {
    message->clear_float_data();
    message->clear_int32_data();
    message->clear_int64_data();
    message->clear_double_data();
    message->clear_uint64_data();
    message->clear_raw_data();
    message->clear_external_data();
    message->clear_data_location();
    message->clear_kerf_deferred();
}

std::string TensorStorage::Pending::takeBytes() const {
    std::string bytes = weight ? rawData(weight->load()) : rawData(*source, *message);
    clear();
    return bytes;
}

void TensorStorage::keepSmallOnly() const {
    constexpr int64_t readableBytes = 64;
    for (const Pending& tensor : m_tensors) {
        if (tensor.size() > readableBytes || tensor.message->has_kerf_deferred()) {
            tensor.clear();
        } else if (tensor.weight) {
            tensor.message->set_raw_data(tensor.takeBytes());
        }
    }
}

void TensorStorage::add(TensorProto& tensor, const WeightPtr& weight) {
    for (const int64_t dim : toInts(weight->type().shape)) tensor.add_dims(dim);
    tensor.set_data_type(int(weight->type().dtype));
    m_tensors.push_back({&tensor, nullptr, weight});
}

bool TensorStorage::needsExternalData(const ModelProto& model) const {
    constexpr int64_t framing = 16;
    auto bytes = int64_t(model.ByteSizeLong());
    for (const Pending& tensor : m_tensors) {
        if (isExternal(*tensor.message)) return true;
        bytes += framing + (tensor.weight ? tensor.size() : int64_t(tensor.message->kerf_deferred().size()));
    }
    return bytes > messageLimit;
}

void TensorStorage::write(ModelProto& model, const Source* whole, const Path& path, ModelTransaction& files,
                          const Progress& progress) const {
    const bool keepsLayout = whole && copyExternalData(whole->external, path, files, progress);
    const bool spills = !keepsLayout && needsExternalData(model);
    DataFile data(spills ? freeDataPath(path, files) : Path(), files);
    for (size_t i = 0; i < m_tensors.size(); ++i) {
        progress.report("Writing weights", double(i) / double(m_tensors.size()));
        const Pending& tensor = m_tensors[i];
        if (spills && tensor.size() >= smallestExternal) {
            data.store(*tensor.message, tensor.takeBytes());
        } else if (tensor.weight || (spills && isExternal(*tensor.message))) {
            tensor.message->set_raw_data(tensor.takeBytes());
        } else if (tensor.message->has_kerf_deferred() && !restoreRawData(*tensor.source, *tensor.message)) {
            tensor.source->deferred.restore(*tensor.message);
        }
    }
    const size_t bytes = model.ByteSizeLong();
    require(bytes <= messageLimit, "the model takes {} without its weights, which is more than an ONNX file can hold",
            formatBytes(double(bytes)));
    streamTo(model, path, files);
}

}  // namespace kerf::onnx
