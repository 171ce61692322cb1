#include <climits>

#include "engine/base/replacement.h"
#include "engine/base/text.h"
#include "engine/base/text_message.h"
#include "engine/dialects/caffe2/dialect.h"
#include "engine/dialects/caffe2/net_files.h"
#include "engine/dialects/caffe2/net_writer.h"
#include "engine/ir/files/model_transaction.h"

namespace kerf::caffe2 {
namespace {

/// Writes one message in pieces, which protobuf merges when it reads them, so that only one weight is in memory.
class MessageFile {
public:
    MessageFile(ModelTransaction& files, Path path) : m_files(files), m_path(std::move(path)) {}

    void append(google::protobuf::Message& piece) {
        const size_t size = piece.ByteSizeLong();
        m_size += size;
        require(m_size <= INT_MAX, "{} would pass 2 GB, which is the most that a Caffe2 file can hold",
                m_path.string());
        if (!isTextPath(m_path)) return m_files.append(m_path, piece.SerializePartialAsString());
        piece.DiscardUnknownFields();
        require(piece.ByteSizeLong() == size,
                "{} would lose fields that Kerf does not know, as text cannot hold those; save it as .pb",
                m_path.string());
        m_files.append(m_path, textOf(piece));
    }

    void appendOp(const OperatorDef& op, const NetSource& source) {
        NetDef piece;
        source.files.restore(*piece.add_op() = op);
        append(piece);
    }

private:
    ModelTransaction& m_files;
    Path m_path;
    size_t m_size = 0;
};

void writeWholeInitNet(const InitNet& init, MessageFile& file, const Progress& progress) {
    NetDef rest = *init.def;
    NetDef head;
    if (rest.has_name()) head.set_name(rest.name());
    file.append(head);
    for (int position = 0; position < rest.op_size(); ++position) {
        progress.report("Writing the weights", double(position) / rest.op_size());
        file.appendOp(rest.op(position), *init.source);
    }
    rest.clear_name();
    rest.clear_op();
    file.append(rest);
}

/// The blobs that a written net expects its init net to make.
struct NeededBlobs {
    const InitNet* init = nullptr;
    std::vector<ValueId> fromInitNet{};  ///< In the init net's graph.
    std::vector<ValueId> fromMemory{};

    bool empty() const { return fromInitNet.empty() && fromMemory.empty(); }
};

NeededBlobs neededBlobs(const Graph& graph, const std::vector<std::string>& blobs) {
    NeededBlobs needed;
    for (size_t id = 0; id < graph.values.size(); ++id) {
        const Value& value = graph.values[id];
        if (value.producer != noNode || blobs[id].empty()) continue;
        const auto* record = recordOf<InitBlob>(value);
        const bool isAsMade = record && record->weight == value.weight &&
                              (!needed.init || needed.init == record->net.get()) &&
                              record->net->shapes->graph->values[record->value].source == blobs[id];
        if (isAsMade) {
            needed.init = record->net.get();
            needed.fromInitNet.push_back(record->value);
        } else if (value.weight) {
            needed.fromMemory.push_back(ValueId(id));
        }
    }
    return needed;
}

void writeNeededBlobs(const Graph& graph, const WrittenNet& written, const NeededBlobs& needed, MessageFile& file,
                      const Progress& progress) {
    NetDef head;
    head.set_name(graph.name.empty() ? "init" : graph.name + "_init");
    if (written.net.has_device_option()) *head.mutable_device_option() = written.net.device_option();
    file.append(head);
    if (needed.init) {
        for (const NodeId node : nodesFeeding(*needed.init->shapes->graph, needed.fromInitNet)) {
            progress.report("Writing the weights");
            file.appendOp(needed.init->def->op(node), *needed.init->source);
        }
    }
    for (const ValueId id : needed.fromMemory) {
        progress.report("Writing the weights");
        NetDef piece;
        addGivenFill(piece, written.blobs[id], *graph.values[id].weight);
        file.append(piece);
    }
}

/// Nets find their weights by the names of files, so a new init net must suit both its own net and those beside it.
void requireWeightsFound(const Path& net, bool hasWeights, NearbyModels& nearby) {
    require(!hasWeights || !isNamedAsInit(net),
            "cannot write {}: the name is that of an init net, so the weights would not be found; choose another name",
            net.string());
    for (const Path& other : nearby.netsIn(locationOf(net).parent_path(), dialect())) {
        if (other.filename() == net.filename()) continue;
        const Path init = findInitFile(other).path;
        require(
            std::ranges::count(nearby.filesOf(other, dialect()), init) == 0 || findInitFile(other, net).path == init,
            "saving {} would keep {} from finding its weights; choose another folder", net.string(), other.string());
    }
}

bool holdsTypes(const Path& path, const std::string& text) {
    try {
        return parseValueInfo(readTextFile(path)) == parseValueInfo(text);
    } catch (const Error&) {
        return false;
    }
}

InputTypes inputTypesOf(const Graph& graph, const std::vector<std::string>& blobs) {
    InputTypes types;
    for (const ValueId input : graph.inputs) {
        const Value& value = graph.values[input];
        if (value.declared || value.weight)
            types[blobs[input]] = value.declared ? *value.declared : value.weight->type();
    }
    return types;
}

}  // namespace

void write(const Model& model, const Path& net, bool hasOwnFolder, ModelTransaction& files, const Progress& progress) {
    const auto* record = recordOf<ModelRecord>(model);
    const bool isUntouched = record && record->untouched == model.graph;
    MessageFile netFile(files, net);
    progress.report("Writing the net");

    if (isUntouched && record->plan && !hasOwnFolder && model.files.size() == 1) {
        pb::caffe2::PlanDef plan = *record->plan;
        record->source->files.restore(plan);
        return netFile.append(plan);
    }
    WrittenNet written = writeNet(model);
    netFile.append(written.net);

    // The files of the net that was here would be read with this one, so they are replaced even if it needs none.
    const Path initPath = initPathFor(net);
    std::error_code unreadable;
    const bool hasWholeInit = isUntouched && record->init;
    const NeededBlobs needed = hasWholeInit ? NeededBlobs() : neededBlobs(*model.graph, written.blobs);
    const bool hasWeights = hasWholeInit || !needed.empty();
    if (hasWeights || hasOwnFolder || exists(initPath, unreadable)) {
        requireWeightsFound(net, hasWeights, files.nearby());
        files.claim(initPath, net);
        MessageFile initFile(files, initPath);
        hasWholeInit ? writeWholeInitNet(*record->init, initFile, progress)
                     : writeNeededBlobs(*model.graph, written, needed, initFile, progress);
    }

    const Path infoPath = valueInfoPathFor(net);
    const InputTypes types = inputTypesOf(*model.graph, written.blobs);
    const bool hasOwnText = isUntouched && !record->valueInfo.empty();
    if (!hasOwnText && types.empty() && (!hasOwnFolder || isUntouched) && !exists(infoPath, unreadable)) return;
    const std::string text = hasOwnText ? record->valueInfo : valueInfoText(types);
    if (!files.isFree(infoPath, dialect()) && holdsTypes(infoPath, text)) return;
    files.claim(infoPath, net);
    files.append(infoPath, text);
}

}  // namespace kerf::caffe2
