#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <cstring>
#include <map>

#include "engine/dialects/caffe2/data_types.h"
#include "engine/dialects/caffe2/messages.h"
#include "engine/dialects/caffe2/net_files.h"
#include "engine/ir/graph/stored_shape.h"

// A minidb file is a series of records: two int32 lengths, a key and a BlobProto. A large tensor takes several records,
// with the keys "name#%0", "name#%1" and so on.
namespace kerf::caffe2 {
namespace {

using google::protobuf::internal::WireFormatLite;
using pb::caffe2::BlobProto;
using FilePtr = std::shared_ptr<const InputFile>;

constexpr std::string_view metaNetKey = "!!META_NET_DEF";
constexpr uint64_t headerBytes = 8;
constexpr int32_t longestKey = 4096;

struct Record {
    uint64_t keyOffset;
    uint64_t valueOffset;
    uint64_t end;
};

std::optional<Record> recordAt(const InputFile& file, uint64_t offset) {
    if (offset + headerBytes > file.size()) return std::nullopt;
    int32_t lengths[2];
    file.read(offset, headerBytes, lengths);
    if (lengths[0] <= 0 || lengths[0] > longestKey || lengths[1] <= 0) return std::nullopt;
    const uint64_t key = offset + headerBytes;
    return Record{key, key + lengths[0], key + lengths[0] + lengths[1]};
}

BlobProto blobIn(const InputFile& file, const Record& record) {
    BlobProto blob;
    require(blob.ParseFromString(file.read(record.valueOffset, record.end - record.valueOffset)),
            "{}: the record at byte {} is not a BlobProto", file.path().string(), record.keyOffset - headerBytes);
    return blob;
}

/// The type of a plain tensor, from the start of its record: dims and data_type are written before the elements.
std::optional<TensorType> peekType(const InputFile& file, const Record& record) {
    const std::string head =
        file.read(record.valueOffset, std::min<uint64_t>(record.end - record.valueOffset, longestKey + 512));
    google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(head.data()), int(head.size()));
    uint32_t tag = stream.ReadTag();
    while (tag != 0 && WireFormatLite::GetTagFieldNumber(tag) < BlobProto::kTensorFieldNumber) {
        tag = WireFormatLite::SkipField(&stream, tag) ? stream.ReadTag() : 0;
    }
    uint64_t number = 0;
    if (WireFormatLite::GetTagFieldNumber(tag) != BlobProto::kTensorFieldNumber || !stream.ReadVarint64(&number))
        return {};

    const auto varintTag = [](int field) { return WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_VARINT); };
    Ints dims;
    for (tag = stream.ReadTag(); tag == varintTag(TensorProto::kDimsFieldNumber); tag = stream.ReadTag()) {
        if (!stream.ReadVarint64(&number)) return {};
        dims.push_back(int64_t(number));
    }
    TensorType type{.shape = storedShape(dims)};
    if (tag == varintTag(TensorProto::kDataTypeFieldNumber) && stream.ReadVarint64(&number)) {
        type.dtype = dtypeFromCode(int64_t(number));
    }
    return type;
}

Tensor joinChunks(const InputFile& file, const std::vector<Record>& chunks, const TensorType& type) {
    Tensor whole = Tensor::zeros(type.dtype, toInts(type.shape));
    int64_t filled = 0;
    for (const Record& chunk : chunks) {
        const BlobProto blob = blobIn(file, chunk);
        const Tensor elements = elementsOf(blob.tensor());
        const int64_t begin = blob.tensor().segment().begin();
        require(elements.dtype() == type.dtype && begin >= 0 && begin <= whole.size() - elements.size(),
                "a chunk lies outside the tensor");
        if (elements.size() > 0)
            std::memcpy(whole.raw() + begin * elementSize(type.dtype), elements.raw(), elements.bytes());
        filled += elements.size();
    }
    require(filled == whole.size(), "its chunks hold {} of {} elements", filled, whole.size());
    return whole;
}

/// An Int8 tensor is saved whole, as a QTensorProto.
WeightPtr quantizedWeight(const QTensorProto& saved) {
    const TensorType type{dtypeFromCode(saved.data_type()), storedShape({saved.dims().begin(), saved.dims().end()}),
                          quantizationFrom(saved.scale(), saved.bias())};
    const Tensor elements =
        Tensor::fromBytes(DType::Int32, toInts(type.shape), saved.data().data(), saved.data_size() * sizeof(int32_t))
            .cast(type.dtype);
    return std::make_shared<Weight>(type, [elements]() -> const Tensor& { return elements; });
}

WeightPtr weightOf(const FilePtr& file, const std::string& name, const std::vector<Record>& chunks) {
    if (const std::optional<TensorType> type = peekType(*file, chunks[0])) {
        if (elementSize(type->dtype) == 0) return nullptr;
        // No element takes less than a byte, so a damaged shape cannot ask for much more memory than the file has.
        uint64_t stored = 0;
        for (const Record& chunk : chunks) stored += chunk.end - chunk.valueOffset;
        require(type->elements().value() <= stored, "it holds {} bytes, which is too few for {}", stored, *type);
        return std::make_shared<Weight>(*type, [file, name, chunks, type] {
            return withContext(fmt::format("{}: \"{}\"", file->path().string(), name),
                               [&] { return joinChunks(*file, chunks, *type); });
        });
    }
    const BlobProto blob = blobIn(*file, chunks[0]);
    return blob.has_qtensor() ? quantizedWeight(blob.qtensor()) : nullptr;
}

void takeNets(const BlobProto& blob, NetFile& result) {
    auto& meta = result.source->make<pb::caffe2::MetaNetDef>();
    const std::string& bytes = blob.tensor().string_data().empty() ? blob.content() : blob.tensor().string_data(0);
    require(meta.ParseFromString(bytes), "its {} record is not a MetaNetDef", metaNetKey);
    NetDef* net = nullptr;
    for (auto& entry : *meta.mutable_nets()) {
        settle(*entry.mutable_value(), *result.source);
        if (entry.key() == "PREDICT_NET_TYPE") net = entry.mutable_value();
        if (entry.key() == "PREDICT_INIT_NET_TYPE") result.init = &entry.value();
    }
    require(net != nullptr, "the predictor file holds no predict net");
    result.net = net;
    for (const auto& entry : meta.blobs()) {
        if (entry.key() == "INPUTS_BLOB_TYPE") result.inputs.insert(entry.value().begin(), entry.value().end());
        if (entry.key() == "OUTPUTS_BLOB_TYPE" && !entry.value().empty())
            *net->mutable_external_output() = entry.value();
    }
}

}  // namespace

bool isMinidb(const Path& path) {
    const InputFile file(path);
    const std::optional<Record> first = recordAt(file, 0);
    // A BlobProto starts with its name.
    return first && first->valueOffset < file.size() && file.read(first->valueOffset, 1) == "\x0a";
}

NetFile readMinidb(const Path& path) {
    const auto file = std::make_shared<const InputFile>(path);
    std::map<std::string, std::vector<Record>> records;
    for (uint64_t offset = 0; offset < file->size();) {
        const std::optional<Record> record = recordAt(*file, offset);
        require(record && record->end <= file->size(), "the minidb file is cut short or damaged at byte {}", offset);
        const std::string key = file->read(record->keyOffset, record->valueOffset - record->keyOffset);
        records[key.substr(0, key.find("#%"))].push_back(*record);
        offset = record->end;
    }

    NetFile result{std::make_shared<NetSource>()};
    for (const auto& [name, chunks] : records) {
        if (name == metaNetKey) {
            takeNets(blobIn(*file, chunks[0]), result);
        } else if (WeightPtr weight =
                       withContext(fmt::format("\"{}\"", name), [&] { return weightOf(file, name, chunks); })) {
            result.blobs[name] = std::move(weight);
        } else {
            result.warnings.push_back(
                fmt::format("The saved blob \"{}\" is no tensor of numbers, and is left out", name));
        }
    }
    return result;
}

}  // namespace kerf::caffe2
