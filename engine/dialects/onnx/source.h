#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "engine/dialects/onnx/external_data.h"
#include "engine/ir/files/deferred.h"
#include "engine/ir/graph/graph.h"
#include "engine/ir/graph/record.h"
#include "proto/onnx.pb.h"

/// What the reader keeps for the writer.
namespace kerf::onnx {

using namespace pb::onnx;

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

/// A parsed file, less its bulk. It is the record of the model.
struct Source : SourceRecord {
    ModelProto model;
    ModelProto header;  ///< The same without the graph and functions, from which edited models start.
    DeferredFiles deferred;
    ExternalData external;
};
using SourcePtr = std::shared_ptr<const Source>;

struct NodeRecord : SourceRecord {
    SourcePtr source;
    const NodeProto* message = nullptr;           ///< Null for a node made in memory.
    std::map<std::string, std::string> metadata;  ///< Set since it was read.
};

struct ValueRecord : SourceRecord {
    SourcePtr source;
    const ValueInfoProto* info = nullptr;
    std::shared_ptr<const ValueInfoProto> madeInfo;  ///< Owns `info` where that is not from the file.
    const TensorProto* dense = nullptr;
    const SparseTensorProto* sparse = nullptr;
    std::weak_ptr<const Weight> weight;  ///< What `dense` or `sparse` was read as.
};

struct GraphRecord : SourceRecord {
    SourcePtr source;
    const GraphProto* message = nullptr;
    const FunctionProto* function = nullptr;
    /// Shared graphs never change, so a graph at this address is untouched, and any other is an edited copy.
    std::weak_ptr<const Graph> original;
};

bool isUntouched(const Graph& graph);

/// The standard domain has two names; Kerf uses the empty one.
std::string_view canonicalDomain(std::string_view domain);

using Opsets = std::map<std::string, int, std::less<>>;
/// Where a domain is imported twice, the last one counts.
void addOpsets(const Repeated<OperatorSetIdProto>& imports, Opsets& opsets);

/// Sets what Value says of its declared type.
void readDeclaredType(const TypeProto& type, Value& value);
/// Leaves `info` as it is where it already says the same.
void writeDeclaredType(const Value& value, ValueInfoProto& info);

/// Visit every tensor in a message, those of nested nets included.
using TensorVisitor = std::function<void(TensorProto&)>;
void forEachTensor(SparseTensorProto& sparse, const TensorVisitor& visit);
void forEachTensor(AttributeProto& attribute, const TensorVisitor& visit);
void forEachTensor(GraphProto& graph, const TensorVisitor& visit);
void forEachTensor(FunctionProto& function, const TensorVisitor& visit);
void forEachTensor(ModelProto& model, const TensorVisitor& visit);

}  // namespace kerf::onnx
