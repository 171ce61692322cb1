#include "engine/dialects/onnx/source.h"

#include <algorithm>

#include "engine/dialects/onnx/records.h"

namespace kerf::onnx {
namespace {

Dim readDim(const TensorShapeProto::Dimension& dim) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
    // Exporters write these for sizes that they do not know, so two of them need not be equal.
    const std::string& name = dim.dim_param();
    const bool isUnknown = name.empty() || name == "None" || name == "-1" || name == "*" || Symbols::isFresh(name);
    return Dim::symbol(isUnknown ? "?" : name);
}

void writeDim(const Dim& dim, TensorShapeProto::Dimension& message) {
    if (dim.isConstant()) {
        message.set_dim_value(dim.value());
    } else if (std::ranges::none_of(dim.symbols(), Symbols::isFresh)) {
        message.set_dim_param(dim.name().value_or(toString(dim)));
    }
}

int opsetUsed(const Graph& graph, std::string_view domain) {
    for (const Node& node : graph.nodes) {
        if (node.domain == domain && node.opset > 0) return node.opset;
        const GraphPtr body = functionBodyOf(node);
        if (const int used = body ? opsetUsed(*body, domain) : 0) return used;
    }
    return 0;
}

bool isContainer(const TypeProto& type) {
    return type.has_sequence_type() || type.has_map_type() || type.has_optional_type();
}

void forEachTensor(Repeated<NodeProto>& nodes, const TensorVisitor& visit) {
    for (NodeProto& node : nodes) {
        for (AttributeProto& attribute : *node.mutable_attribute()) onnx::forEachTensor(attribute, visit);
    }
}

}  // namespace

bool isUntouched(const Graph& graph) {
    const auto* record = recordOf<GraphRecord>(graph);
    return record && record->original.lock().get() == &graph;
}

std::string_view canonicalDomain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

void addOpsets(const Repeated<OperatorSetIdProto>& imports, Opsets& opsets) {
    for (const OperatorSetIdProto& entry : imports) {
        opsets[std::string(canonicalDomain(entry.domain()))] = int(entry.version());
    }
}

void readDeclaredType(const TypeProto& type, Value& value) {
    // Kerf holds a list of maps, which only ZipMap makes, as a matrix.
    if (type.sequence_type().elem_type().has_map_type()) return;
    if (isContainer(type)) {
        value.declared = TensorType{DType::Handle};
        return;
    }
    const DType dtype = dtypeNumbered(type.tensor_type().elem_type());
    if (dtype == DType::Unknown || !type.tensor_type().has_shape()) {
        value.declaredDType = dtype;
        return;
    }
    value.declared = TensorType{dtype};
    for (const auto& dim : type.tensor_type().shape().dim()) value.declared->shape.push_back(readDim(dim));
}

void writeDeclaredType(const Value& value, ValueInfoProto& info) {
    if (isContainer(info.type())) return;
    const DType dtype = value.declared ? value.declared->dtype : value.declaredDType;
    Value stored;
    readDeclaredType(info.type(), stored);
    if (stored.declared == value.declared && (value.declared || stored.declaredDType == dtype)) return;
    info.clear_type();
    if (dtype == DType::Unknown || dtype == DType::Handle) return;
    TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
    type.set_elem_type(int(dtype));
    if (!value.declared) return;
    TensorShapeProto& shape = *type.mutable_shape();
    for (const Dim& dim : value.declared->shape) writeDim(dim, *shape.add_dim());
}

void forEachTensor(SparseTensorProto& sparse, const TensorVisitor& visit) {
    if (sparse.has_values()) visit(*sparse.mutable_values());
    if (sparse.has_indices()) visit(*sparse.mutable_indices());
}

void forEachTensor(AttributeProto& attribute, const TensorVisitor& visit) {
    if (attribute.has_t()) visit(*attribute.mutable_t());
    if (attribute.has_g()) forEachTensor(*attribute.mutable_g(), visit);
    if (attribute.has_sparse_tensor()) forEachTensor(*attribute.mutable_sparse_tensor(), visit);
    for (TensorProto& tensor : *attribute.mutable_tensors()) visit(tensor);
    for (GraphProto& graph : *attribute.mutable_graphs()) forEachTensor(graph, visit);
}

void forEachTensor(GraphProto& graph, const TensorVisitor& visit) {
    for (TensorProto& tensor : *graph.mutable_initializer()) visit(tensor);
    for (SparseTensorProto& sparse : *graph.mutable_sparse_initializer()) forEachTensor(sparse, visit);
    forEachTensor(*graph.mutable_node(), visit);
}

void forEachTensor(FunctionProto& function, const TensorVisitor& visit) {
    for (AttributeProto& attribute : *function.mutable_attribute_proto()) forEachTensor(attribute, visit);
    forEachTensor(*function.mutable_node(), visit);
}

void forEachTensor(ModelProto& model, const TensorVisitor& visit) {
    forEachTensor(*model.mutable_graph(), visit);
    for (FunctionProto& function : *model.mutable_functions()) forEachTensor(function, visit);
}

int opsetOf(const Model& model, std::string_view domain) {
    Opsets opsets;
    if (const auto* source = recordOf<Source>(model)) addOpsets(source->model.opset_import(), opsets);
    if (const auto found = opsets.find(domain); found != opsets.end()) return found->second;
    if (const int used = opsetUsed(*model.graph, domain)) return used;
    return domain.empty() ? defaultOpset : 0;
}

void setMetadata(Node& node, const std::string& key, const std::string& value) {
    editRecord<NodeRecord>(node).metadata[key] = value;
}

Model withNodeMetadata(const Model& model, const std::string& key, const std::vector<std::string>& values) {
    const auto graph = std::make_shared<Graph>(*model.graph);
    for (size_t i = 0; i < graph->nodes.size(); ++i) {
        if (!values[i].empty()) setMetadata(graph->nodes[i], key, values[i]);
    }
    Model marked = model;
    marked.graph = graph;
    return marked;
}

}  // namespace kerf::onnx
