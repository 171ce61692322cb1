#include <queue>

#include <deque>
#include <set>
#include <unordered_map>

#include "engine/base/limits.h"
#include "engine/base/text.h"
#include "engine/dialects/onnx/dialect.h"
#include "engine/dialects/onnx/functions.h"
#include "engine/dialects/onnx/records.h"
#include "engine/dialects/onnx/tensors.h"

namespace kerf::onnx {
namespace {

/// Of attributes, which each call of a function copies.
constexpr int64_t maxCopiedBytes = 256 << 20;

/// What all the graphs of one file share.
struct FileContext {
    SourcePtr source;
    const Progress& progress;
    Opsets opsets{};
    Functions functions{source->model};
    std::set<std::string> warnings{};
    int64_t ops = 0;
    int64_t copiedBytes = 0;
};

/// The model, or one call of a function.
struct Scope {
    Opsets opsets;
    bool isCall = false;
    std::map<std::string_view, const AttributeProto*> attributes{};
    std::set<std::string_view> omittedInputs{};
};

/// The first files did not name an attribute's type.
int typeOf(const AttributeProto& attribute) {
    if (attribute.type() != AttributeProto::UNDEFINED) return attribute.type();
    if (attribute.has_f()) return AttributeProto::FLOAT;
    if (attribute.has_i()) return AttributeProto::INT;
    if (attribute.has_s()) return AttributeProto::STRING;
    if (attribute.has_t()) return AttributeProto::TENSOR;
    if (attribute.has_g()) return AttributeProto::GRAPH;
    if (attribute.floats_size() > 0) return AttributeProto::FLOATS;
    return attribute.strings_size() > 0 ? AttributeProto::STRINGS : AttributeProto::INTS;
}

std::string describe(const NodeProto& node) {
    const std::string& label = node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
    return fmt::format("{} \"{}\"", printable(node.op_type()), printable(label));
}

class GraphReader {
public:
    GraphReader(FileContext& file, const Scope& scope, int depth) : m_file(file), m_scope(scope), m_depth(depth) {
        require(depth <= limits::nesting, "nets and functions are nested more than {} deep", limits::nesting);
    }

    GraphPtr readGraph(const GraphProto& message) {
        m_mayCapture = m_depth > 0;
        m_graph.name = message.name();
        for (const ValueInfoProto& input : message.input()) m_graph.inputs.push_back(define(input.name()));
        for (const TensorProto& dense : message.initializer()) {
            addWeight(dense.name(), weightOf(m_file.source, dense)).dense = &dense;
        }
        for (const SparseTensorProto& sparse : message.sparse_initializer()) {
            addWeight(sparse.values().name(), weightOf(m_file.source, sparse)).sparse = &sparse;
        }
        // Before IR 4 every initializer had to be listed as an input, so that did not let callers replace it.
        if (m_file.source->model.ir_version() < 4) {
            std::erase_if(m_graph.inputs, [&](ValueId input) { return m_graph.values[input].weight != nullptr; });
        }
        readNodes(message.node());
        for (const ValueInfoProto& output : message.output()) addOutput(output.name());
        for (const auto* list : {&message.input(), &message.output(), &message.value_info()}) {
            for (const ValueInfoProto& info : *list) declare(info);
        }
        return finish(&message, nullptr);
    }

private:
    GraphPtr readFunction(const FunctionProto& function) {
        m_graph.name = function.name();
        for (const std::string& input : function.input()) {
            if (!m_scope.omittedInputs.contains(input)) m_graph.inputs.push_back(define(input));
        }
        readNodes(function.node());
        for (const std::string& output : function.output()) addOutput(output);
        return finish(nullptr, &function);
    }

    GraphPtr finish(const GraphProto* message, const FunctionProto* function) {
        const auto record = std::make_shared<GraphRecord>();
        m_graph.record = record;
        GraphPtr graph = std::make_shared<const Graph>(std::move(m_graph));
        record->source = m_file.source;
        record->message = message;
        record->function = function;
        record->original = graph;
        return graph;
    }

    /// `name` must outlive the reader.
    ValueId define(std::string_view name) {
        const ValueId value = m_graph.addValue({.name = std::string(name), .source = std::string(name)});
        require(m_values.emplace(name, value).second, "\"{}\" is defined twice", printable(name));
        return value;
    }

    /// A nested net captures what it does not define, and the net around it then answers for that name.
    ValueId use(std::string_view name) {
        if (name.empty()) return noValue;
        if (const auto found = m_values.find(name); found != m_values.end()) return found->second;
        if (m_scope.omittedInputs.contains(name)) return noValue;
        require(m_mayCapture, "\"{}\" is not an input, a weight or the result of any op", printable(name));
        return m_graph.captures.emplace_back(define(m_capturedNames.emplace_back(name)));
    }

    void addOutput(const std::string& name) {
        const ValueId value = withContext("the net's outputs", [&] { return use(name); });
        require(value != noValue, "an output of the net has no value");
        m_graph.outputs.push_back(value);
    }

    ValueRecord& recordFor(ValueId value) {
        std::shared_ptr<ValueRecord>& record = m_records[value];
        if (!record) {
            m_graph.values[value].record = record = std::make_shared<ValueRecord>();
            record->source = m_file.source;
        }
        return *record;
    }

    ValueRecord& addWeight(const std::string& name, const WeightPtr& weight) {
        const ValueId value = m_values.contains(name) ? m_values.at(name) : define(name);
        if (m_graph.values[value].weight) {
            m_file.warnings.insert(fmt::format("weight \"{}\" is given twice; the last is used", printable(name)));
        }
        m_graph.values[value].weight = weight;
        ValueRecord& record = recordFor(value);
        record.weight = weight;
        return record;
    }

    void declare(const ValueInfoProto& info) {
        const auto found = m_values.find(info.name());
        if (found == m_values.end()) return;
        ValueRecord& record = recordFor(found->second);
        if (record.info) return;
        record.info = &info;
        require(info.type().tensor_type().shape().dim_size() <= limits::rank, "\"{}\" has more than {} dims",
                printable(info.name()), limits::rank);
        readDeclaredType(info.type(), m_graph.values[found->second]);
    }

    void readNodes(const Repeated<NodeProto>& messages) {
        m_file.ops += messages.size();
        require(m_file.ops <= limits::ops, "the net has more than {} ops", limits::ops);
        m_values.reserve(m_values.size() + messages.size());
        std::vector<Node> nodes(messages.size());
        const auto forEachNode = [&](const auto& work) {
            for (int i = 0; i < messages.size(); ++i) {
                if (i % 4096 == 0) m_file.progress.checkCancelled();
                try {
                    work(messages[i], nodes[i]);
                } catch (const Error& error) {
                    fail("{}: {}", describe(messages[i]), error.what());
                }
            }
        };
        // Outputs come first, since a file may list an op after those that read it.
        forEachNode([&](const NodeProto& message, Node& node) {
            for (const std::string& name : message.output())
                node.outputs.push_back(name.empty() ? noValue : define(name));
        });
        forEachNode([&](const NodeProto& message, Node& node) { readNode(message, node); });
        m_graph.nodes.reserve(nodes.size());
        for (const int index : runOrder(nodes, messages)) m_graph.addNode(std::move(nodes[index]));
    }

    void readNode(const NodeProto& message, Node& node) {
        node.type = message.op_type();
        node.name = message.name();
        node.domain = canonicalDomain(message.domain());
        node.opset = opsetFor(node.domain);
        node.row = dialect().findOp(node.domain, node.type);
        for (const std::string& name : message.input()) node.inputs.push_back(use(name));
        for (int i = 0; i < message.attribute_size(); ++i) {
            const AttributeProto& stated = message.attribute(i);
            const AttributeProto* actual = resolve(stated);
            if (actual)
                node.attributes.push_back(
                    {stated.name(), readData(stated.name(), *actual, node), actual == &stated ? i : -1});
        }
        std::ranges::sort(node.captures);
        node.captures.erase(std::unique(node.captures.begin(), node.captures.end()), node.captures.end());
        if (node.type == "If") declareLikeBranch(node);
        if (const FunctionProto* function = m_file.functions.calledBy(message)) {
            node.row = &functionCallRow();
            node.attributes.push_back({std::string(bodyAttribute), instantiate(*function, message, node)});
        }
        const auto record = std::make_shared<NodeRecord>();
        record->source = m_file.source;
        record->message = &message;
        node.record = record;
    }

    /// Shapes often stop at an If, and a part that starts after it still needs the element types of its inputs.
    void declareLikeBranch(const Node& node) {
        const Attribute* branch = node.attribute("then_branch");
        if (!branch || !branch->as<GraphPtr>()) return;
        const Graph& nested = **branch->as<GraphPtr>();
        for (size_t i = 0; i < std::min(node.outputs.size(), nested.outputs.size()); ++i) {
            if (node.outputs[i] == noValue) continue;
            const Value& given = nested.values[nested.outputs[i]];
            m_graph.values[node.outputs[i]].declaredDType =
                given.declared ? given.declared->dtype : given.declaredDType;
        }
    }

    int opsetFor(const std::string& domain) const {
        if (const auto found = m_scope.opsets.find(domain); found != m_scope.opsets.end()) return found->second;
        if (m_file.source->model.ir_version() < 3) return 1;
        require(!domain.empty(), "the model does not say which opset it uses");
        m_file.warnings.insert(fmt::format("domain \"{}\" is not imported; version 1 is assumed", printable(domain)));
        return 1;
    }

    /// Null where it refers to an attribute that the call leaves out.
    const AttributeProto* resolve(const AttributeProto& attribute) const {
        if (attribute.ref_attr_name().empty()) return &attribute;
        const auto found = m_scope.attributes.find(attribute.ref_attr_name());
        return found == m_scope.attributes.end() ? nullptr : found->second;
    }

    Attribute::Data readData(const std::string& name, const AttributeProto& attribute, Node& node) {
        const int type = typeOf(attribute);
        if (m_scope.isCall && type != AttributeProto::TENSOR && type != AttributeProto::GRAPH) {
            m_file.copiedBytes += int64_t(attribute.ByteSizeLong());
            require(m_file.copiedBytes <= maxCopiedBytes, "calls of functions copy more than {} MiB of attributes",
                    maxCopiedBytes >> 20);
        }
        switch (type) {
        case AttributeProto::FLOAT: return attribute.f();
        case AttributeProto::INT: return attribute.i();
        case AttributeProto::STRING: return attribute.s();
        case AttributeProto::TENSOR: return weightOf(m_file.source, attribute.t());
        case AttributeProto::SPARSE_TENSOR:
            // Rows load lists at once, and a sparse one may be of any size. Only Constant has a use for one.
            require(!node.row || name == "sparse_value", "attribute \"{}\" cannot be a sparse tensor", printable(name));
            return weightOf(m_file.source, attribute.sparse_tensor());
        case AttributeProto::GRAPH: return readNested(attribute.g(), node);
        case AttributeProto::FLOATS: return std::vector<float>(attribute.floats().begin(), attribute.floats().end());
        case AttributeProto::INTS: return Ints(attribute.ints().begin(), attribute.ints().end());
        case AttributeProto::STRINGS:
            return std::vector<std::string>(attribute.strings().begin(), attribute.strings().end());
        default:
            // Kerf does not show a list of nets, but must know what they capture.
            for (const GraphProto& graph : attribute.graphs()) readNested(graph, node);
            return {};
        }
    }

    GraphPtr readNested(const GraphProto& message, Node& owner) {
        GraphPtr nested = GraphReader(m_file, m_scope, m_depth + 1).readGraph(message);
        for (const ValueId capture : nested->captures) owner.captures.push_back(use(nested->values[capture].source));
        return nested;
    }

    GraphPtr instantiate(const FunctionProto& function, const NodeProto& call, const Node& node) const {
        require(call.input_size() <= function.input_size(), "the function takes only {}",
                counted(function.input_size(), "input"));
        require(m_file.ops + m_file.functions.expandedOps(function) <= limits::ops, "the net has more than {} ops",
                limits::ops);
        require(!node.attribute(bodyAttribute), "the attribute name \"{}\" is reserved", bodyAttribute);
        Scope scope{m_file.opsets, true};
        addOpsets(function.opset_import(), scope.opsets);
        for (const AttributeProto& fallback : function.attribute_proto()) scope.attributes[fallback.name()] = &fallback;
        for (const AttributeProto& given : call.attribute()) {
            if (const AttributeProto* actual = resolve(given)) scope.attributes[given.name()] = actual;
        }
        for (int i = 0; i < function.input_size(); ++i) {
            if (i >= node.inputs.size() || node.inputs[i] == noValue) scope.omittedInputs.insert(function.input(i));
        }
        return GraphReader(m_file, scope, m_depth + 1).readFunction(function);
    }

    /// Always takes the first node in the file that can run, so a sorted file keeps its order.
    std::vector<int> runOrder(const std::vector<Node>& nodes, const Repeated<NodeProto>& messages) const {
        std::vector<int> producer(m_graph.values.size(), -1);
        for (int i = 0; i < nodes.size(); ++i) {
            for (const ValueId output : nodes[i].outputs) {
                if (output != noValue) producer[output] = i;
            }
        }
        std::vector<int> waitingFor(nodes.size());
        std::vector<std::vector<int>> followers(nodes.size());
        std::priority_queue<int, std::vector<int>, std::greater<>> ready;
        for (int i = 0; i < nodes.size(); ++i) {
            for (const ValueId value : nodes[i].reads()) {
                if (producer[value] < 0) continue;
                followers[producer[value]].push_back(i);
                ++waitingFor[i];
            }
            if (waitingFor[i] == 0) ready.push(i);
        }
        std::vector<int> order;
        while (!ready.empty()) {
            order.push_back(ready.top());
            ready.pop();
            for (const int follower : followers[order.back()]) {
                if (--waitingFor[follower] == 0) ready.push(follower);
            }
        }
        const auto stuck = std::ranges::find_if(waitingFor, [](int count) { return count > 0; });
        if (stuck != waitingFor.end()) {
            fail("the net has a cycle, so {} can never run", describe(messages[int(stuck - waitingFor.begin())]));
        }
        if (!std::ranges::is_sorted(order)) m_file.warnings.insert("the file's ops were out of order, and are sorted");
        return order;
    }

    FileContext& m_file;
    const Scope& m_scope;
    int m_depth;
    bool m_mayCapture = false;
    Graph m_graph;
    std::unordered_map<std::string_view, ValueId> m_values;
    std::deque<std::string> m_capturedNames;
    std::unordered_map<ValueId, std::shared_ptr<ValueRecord>> m_records;
};

GraphPtr readMainGraph(FileContext& file) {
    addOpsets(file.source->model.opset_import(), file.opsets);
    const Scope scope{file.opsets};
    return GraphReader(file, scope, 0).readGraph(file.source->model.graph());
}

std::vector<std::pair<std::string, std::string>> propertiesOf(const ModelProto& model, const Opsets& opsets) {
    std::vector<std::string> imports;
    for (const auto& [domain, version] : opsets) {
        imports.push_back(fmt::format("{} {}", domain.empty() ? "ai.onnx" : domain, version));
    }
    std::vector<std::pair<std::string, std::string>> properties{
        {"producer", std::string(trimmed(model.producer_name() + " " + model.producer_version()))},
        {"IR version", std::to_string(model.ir_version())},
        {"opsets", fmt::format("{}", fmt::join(imports, ", "))},
        {"domain", model.domain()},
        {"model version", model.model_version() == 0 ? "" : std::to_string(model.model_version())},
        {"functions", model.functions().empty() ? "" : std::to_string(model.functions_size())},
        {"description", model.doc_string()},
    };
    std::erase_if(properties, [](const auto& property) { return property.second.empty(); });
    return properties;
}

}  // namespace

bool isAsRead(const Model& model) {
    const auto* record = recordOf<GraphRecord>(*model.graph);
    return isUntouched(*model.graph) && record->message == &record->source->model.graph();
}

GraphPtr originalGraphOf(const Model& model, const Progress& progress) {
    const SourcePtr source = std::dynamic_pointer_cast<const Source>(model.record);
    if (!source) return nullptr;
    FileContext file{source, progress};
    return readMainGraph(file);
}

Model read(const Path& path, const LoadOptions& options) {
    options.progress.report("Reading");
    FileContext file{openSource(path), options.progress};
    const ModelProto& message = file.source->model;
    Model model{.dialect = &dialect(),
                .graph = readMainGraph(file),
                .files = {path},
                .properties = propertiesOf(message, file.opsets),
                .record = file.source};
    for (const auto& [location, data] : file.source->external.files()) model.files.push_back(data);
    for (const StringStringEntryProto& entry : message.metadata_props()) {
        model.arguments.push_back({entry.key(), entry.value(), int(model.arguments.size())});
    }
    model.warnings.assign(file.warnings.begin(), file.warnings.end());
    return model;
}

}  // namespace kerf::onnx
