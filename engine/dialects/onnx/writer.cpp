#include <set>
#include <unordered_set>

#include "engine/dialects/onnx/dialect.h"
#include "engine/dialects/onnx/records.h"
#include "engine/dialects/onnx/storage.h"
#include "engine/ir/files/model_transaction.h"

namespace kerf::onnx {
namespace {

using Names = std::vector<std::string>;

constexpr int irWithPlainWeights = 4;  // Before, each weight had to be listed as an input.
constexpr int irWithFunctions = 8;
constexpr int irWithNodeMetadata = 10;

/// The IR version that came out with an opset of the standard domain.
int irVersionFor(int opset) {
    constexpr std::array firstOpsets{10, 11, 12, 15, 19, 21, 23, 24, 25};
    return 4 + int(std::ranges::upper_bound(firstOpsets, opset) - firstOpsets.begin());
}

template <class Set>
std::string claimName(Set& taken, const std::string& wanted) {
    std::string name = wanted;
    for (size_t suffix = taken.size(); !taken.insert(name).second; ++suffix)
        name = fmt::format("{}_{}", wanted, suffix);
    return name;
}

/// By ValueId; empty for a value that nothing mentions. A name that callers or nested nets use is never changed.
Names namesIn(const Graph& graph) {
    Names names(graph.values.size());
    std::unordered_set<std::string> taken;
    const auto claim = [&](const std::vector<ValueId>& values) {
        for (const ValueId id : values) {
            if (id == noValue || !names[id].empty()) continue;
            const Value& value = graph.values[id];
            names[id] =
                claimName(taken, value.source.empty() || taken.contains(value.source) ? value.name : value.source);
        }
    };
    for (const auto* values : {&graph.inputs, &graph.captures, &graph.outputs}) claim(*values);
    for (const Node& node : graph.nodes) claim(node.captures);
    for (const Node& node : graph.nodes) {
        claim(node.inputs);
        claim(node.outputs);
    }
    return names;
}

void setEntry(Repeated<StringStringEntryProto>& entries, const std::string& key, const std::string& value) {
    const auto found =
        std::find_if(entries.begin(), entries.end(), [&](const auto& entry) { return entry.key() == key; });
    StringStringEntryProto& entry = found == entries.end() ? *entries.Add() : *found;
    entry.set_key(key);
    entry.set_value(value);
}

void addImports(const Opsets& used, Repeated<OperatorSetIdProto>& imports) {
    Opsets present;
    addOpsets(imports, present);
    for (const auto& [domain, version] : used) {
        if (present.contains(domain)) continue;
        OperatorSetIdProto& entry = *imports.Add();
        entry.set_domain(domain);
        entry.set_version(version);
    }
}

void writeInfo(const Value& value, const std::string& name, ValueInfoProto& info) {
    const auto* record = recordOf<ValueRecord>(value);
    if (record && record->info) info = *record->info;
    info.set_name(name);
    const bool isDeclared = value.declared || value.declaredDType != DType::Unknown;
    writeDeclaredType(value.weight && !isDeclared ? Value{.declared = value.weight->type()} : value, info);
}

/// Builds the message of an edited model. Whatever a record still describes is copied from it.
class ModelWriter {
public:
    ModelWriter(const Model& model, ModelProto& message, TensorStorage& storage)
        : m_model(model), m_message(message), m_storage(storage), m_opset(opsetOf(model)) {}

    void write() {
        if (const auto* source = recordOf<Source>(m_model)) {
            m_message = source->header;
        } else {
            m_message.set_producer_name("Kerf");
            m_message.set_ir_version(irVersionFor(m_opset));
        }
        needIrVersion(irWithPlainWeights);
        m_used[""] = m_opset;
        writeGraph(*m_model.graph, *m_message.mutable_graph(), m_used);
        addImports(m_used, *m_message.mutable_opset_import());
    }

private:
    void needIrVersion(int64_t version) { m_message.set_ir_version(std::max(m_message.ir_version(), version)); }

    void writeGraph(const Graph& graph, GraphProto& message, Opsets& used) {
        const Names names = namesIn(graph);
        keepGraphFields(graph, names, message);
        message.set_name(graph.name.empty() ? "net" : graph.name);
        std::vector<bool> isDescribed(graph.values.size());
        for (const ValueId capture : graph.captures) isDescribed[capture] = true;
        for (const ValueId input : graph.inputs) writeInfo(graph.values[input], names[input], *message.add_input());
        for (const Node& node : graph.nodes) writeNode(node, names, *message.add_node(), used);
        const Names outputs = outputNames(graph, names, *message.mutable_node());
        for (size_t i = 0; i < outputs.size(); ++i) {
            writeInfo(graph.values[graph.outputs[i]], outputs[i], *message.add_output());
            isDescribed[graph.outputs[i]] = true;
        }
        for (size_t id = 0; id < graph.values.size(); ++id) {
            const Value& value = graph.values[id];
            if (names[id].empty()) continue;
            if (value.weight) writeWeight(value, names[id], message);
            const bool isDeclared = value.declared || value.declaredDType != DType::Unknown;
            if (value.producer == noNode || isDescribed[id] || !isDeclared) continue;
            writeInfo(value, names[id], *message.add_value_info());
            if (!message.value_info().rbegin()->has_type()) message.mutable_value_info()->RemoveLast();
        }
    }

    static void keepGraphFields(const Graph& graph, const Names& names, GraphProto& message) {
        const auto* record = recordOf<GraphRecord>(graph);
        if (!record || !record->message) return;
        const GraphProto& source = *record->message;
        if (source.has_doc_string()) message.set_doc_string(source.doc_string());
        message.mutable_unknown_fields()->MergeFrom(source.unknown_fields());
        if (source.quantization_annotation().empty()) return;
        const std::unordered_set<std::string> present(names.begin(), names.end());
        for (const TensorAnnotation& annotation : source.quantization_annotation()) {
            if (present.contains(annotation.tensor_name())) *message.add_quantization_annotation() = annotation;
        }
    }

    /// Runtimes want each output of a nested net or function to be made in it, so others get an Identity.
    Names outputNames(const Graph& graph, const Names& names, Repeated<NodeProto>& nodes) {
        Names outputs;
        std::set<ValueId> seen;
        for (const ValueId output : graph.outputs) {
            outputs.push_back(names[output]);
            const bool isMadeHere = graph.values[output].producer != noNode && seen.insert(output).second;
            if (isMadeHere || &graph == m_model.graph.get()) continue;
            NodeProto& identity = *nodes.Add();
            identity.set_op_type("Identity");
            identity.add_input(names[output]);
            identity.add_output(outputs.back() = fmt::format("{}/kerf_output_{}", names[output], m_identities++));
        }
        return outputs;
    }

    void writeWeight(const Value& value, const std::string& name, GraphProto& graph) {
        const auto* record = recordOf<ValueRecord>(value);
        if (record && record->sparse && record->weight.lock() == value.weight) {
            SparseTensorProto& sparse = *graph.add_sparse_initializer() = *record->sparse;
            sparse.mutable_values()->set_name(name);
            m_storage.adopt(sparse, record->source);
        } else {
            writeDense(value, name, *graph.add_initializer());
        }
    }

    void writeDense(const Value& value, const std::string& name, TensorProto& tensor) {
        const auto* record = recordOf<ValueRecord>(value);
        if (record && record->dense && record->weight.lock() == value.weight) {
            m_storage.adopt(tensor = *record->dense, record->source);
        } else {
            m_storage.add(tensor, value.weight);
        }
        tensor.set_name(name);
    }

    void writeNode(const Node& node, const Names& names, NodeProto& message, Opsets& used) {
        const auto* record = recordOf<NodeRecord>(node);
        const NodeProto* source = record ? record->message : nullptr;
        if (source) message = *source;
        message.clear_input();
        message.clear_output();
        message.clear_attribute();
        message.set_op_type(node.type);
        if (message.name() != node.name) message.set_name(node.name);
        if (canonicalDomain(message.domain()) != node.domain) message.set_domain(node.domain);
        used.emplace(node.domain, node.opset > 0 ? node.opset : node.domain.empty() ? m_opset : 1);
        if (record && !record->metadata.empty()) {
            needIrVersion(irWithNodeMetadata);
            for (const auto& [key, value] : record->metadata) setEntry(*message.mutable_metadata_props(), key, value);
        }
        const GraphPtr body = functionBodyOf(node);
        const bool definesFunction = body && !isUntouched(*body);
        for (const ValueId input : node.inputs) {
            if (input != noValue || !definesFunction) message.add_input(input == noValue ? "" : names[input]);
        }
        for (const ValueId output : node.outputs) message.add_output(output == noValue ? "" : names[output]);
        if (body) needIrVersion(irWithFunctions);
        if (definesFunction) {
            message.clear_overload();
            message.set_op_type(defineFunction(node, *body));
            return;
        }
        if (body) keepFunctions(*body);
        for (const Attribute& attribute : node.attributes) {
            if (body && attribute.name == bodyAttribute) continue;
            const int index = attribute.sourceIndex;
            if (source && index >= 0 && index < source->attribute_size() && !attribute.as<GraphPtr>() &&
                source->attribute(index).name() == attribute.name) {
                m_storage.adopt(*message.add_attribute() = source->attribute(index), record->source);
            } else if (!attribute.as<std::monostate>()) {
                writeAttribute(attribute, *message.add_attribute(), used);
            }
        }
    }

    void writeAttribute(const Attribute& attribute, AttributeProto& message, Opsets& used) {
        message.set_name(attribute.name);
        if (const auto* integer = attribute.as<int64_t>()) {
            message.set_type(AttributeProto::INT);
            message.set_i(*integer);
        } else if (const auto* real = attribute.as<float>()) {
            message.set_type(AttributeProto::FLOAT);
            message.set_f(*real);
        } else if (const auto* text = attribute.as<std::string>()) {
            message.set_type(AttributeProto::STRING);
            message.set_s(*text);
        } else if (const auto* integers = attribute.as<Ints>()) {
            message.set_type(AttributeProto::INTS);
            message.mutable_ints()->Add(integers->begin(), integers->end());
        } else if (const auto* reals = attribute.as<std::vector<float>>()) {
            message.set_type(AttributeProto::FLOATS);
            message.mutable_floats()->Add(reals->begin(), reals->end());
        } else if (const auto* texts = attribute.as<std::vector<std::string>>()) {
            message.set_type(AttributeProto::STRINGS);
            for (const std::string& entry : *texts) message.add_strings(entry);
        } else if (const auto* weight = attribute.as<WeightPtr>()) {
            message.set_type(AttributeProto::TENSOR);
            m_storage.add(*message.mutable_t(), *weight);
        } else {
            message.set_type(AttributeProto::GRAPH);
            writeGraph(**attribute.as<GraphPtr>(), *message.mutable_g(), used);
        }
    }

    /// Copies the function that an untouched net is the body of, and those that it calls.
    void keepFunctions(const Graph& graph) {
        for (const Node& node : graph.nodes) {
            for (const Attribute& attribute : node.attributes) {
                if (const auto* nested = attribute.as<GraphPtr>()) keepFunctions(**nested);
            }
        }
        const GraphRecord& record = *recordOf<GraphRecord>(graph);
        if (!record.function || !m_keptFunctions.insert(record.function).second) return;
        m_storage.adopt(*m_message.add_functions() = *record.function, record.source);
        addOpsets(record.function->opset_import(), m_used);
    }

    /// Gives the function's name.
    std::string defineFunction(const Node& call, const Graph& body) {
        // Listed only now, since most parts of a net define no function and its source may have thousands.
        if (const auto* source = recordOf<Source>(m_model); source && m_functionNames.empty()) {
            for (const FunctionProto& kept : source->model.functions()) m_functionNames.insert(kept.name());
        }
        FunctionProto& function = *m_message.add_functions();
        function.set_name(claimName(m_functionNames, call.type));
        function.set_domain(call.domain);
        const Names names = namesIn(body);
        for (const ValueId input : body.inputs) function.add_input(names[input]);
        for (size_t id = 0; id < body.values.size(); ++id) {
            if (!body.values[id].weight || names[id].empty()) continue;
            // A function has no initializers.
            NodeProto& constant = *function.add_node();
            constant.set_op_type("Constant");
            constant.add_output(names[id]);
            AttributeProto& value = *constant.add_attribute();
            value.set_name("value");
            value.set_type(AttributeProto::TENSOR);
            writeDense(body.values[id], names[id], *value.mutable_t());
        }
        Opsets used;
        for (const Node& node : body.nodes) writeNode(node, names, *function.add_node(), used);
        for (const std::string& output : outputNames(body, names, *function.mutable_node()))
            function.add_output(output);
        used.emplace("", m_opset);
        addImports(used, *function.mutable_opset_import());
        m_used.insert(used.begin(), used.end());
        return function.name();
    }

    const Model& m_model;
    ModelProto& m_message;
    TensorStorage& m_storage;
    int m_opset;
    Opsets m_used;
    std::set<std::string> m_functionNames;
    std::set<const FunctionProto*> m_keptFunctions;
    int m_identities = 0;
};

void writeMetadata(const Model& model, ModelProto& message) {
    Repeated<StringStringEntryProto> stored;
    stored.Swap(message.mutable_metadata_props());
    for (const Attribute& argument : model.arguments) {
        StringStringEntryProto& entry = *message.add_metadata_props();
        if (argument.sourceIndex >= 0 && argument.sourceIndex < stored.size()) entry = stored[argument.sourceIndex];
        const std::string value = argument.as<std::string>() ? *argument.as<std::string>() : toString(argument);
        if (entry.key() != argument.name) entry.set_key(argument.name);
        if (entry.value() != value) entry.set_value(value);
    }
}

/// Gives the source of which the message is an unchanged copy, if it is one.
const Source* buildMessage(const Model& model, ModelProto& message, TensorStorage& storage) {
    const auto* record = recordOf<GraphRecord>(*model.graph);
    const bool isWhole = isAsRead(model);
    if (isWhole) {
        storage.adopt(message = record->source->model, record->source);
    } else {
        ModelWriter(model, message, storage).write();
    }
    writeMetadata(model, message);
    return isWhole ? record->source.get() : nullptr;
}

}  // namespace

void write(const Model& model, const Path& path, ModelTransaction& files, const Progress& progress) {
    ModelProto message;
    TensorStorage storage;
    const Source* whole = buildMessage(model, message, storage);
    storage.write(message, whole, path, files, progress);
}

std::string netText(const Model& model) {
    ModelProto message;
    TensorStorage storage;
    buildMessage(model, message, storage);
    storage.keepSmallOnly();
    return message.DebugString();
}

}  // namespace kerf::onnx
