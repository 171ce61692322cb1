#include <unordered_set>
#include <utility>

#include "engine/base/text.h"
#include "engine/dialects/caffe2/dialect.h"
#include "engine/dialects/caffe2/given_blobs.h"
#include "engine/dialects/caffe2/shape_info.h"
#include "engine/dialects/caffe2/ssa.h"
#include "engine/ir/graph/missing_weight.h"
#include "engine/ir/lowering/op_definition.h"

namespace kerf::caffe2 {
namespace {

enum class Role { Other, Data, Weight };

/// What an input plainly is to an op, going by its name in the op's signature.
Role roleOf(const Node& node, int input) {
    if (!node.row) return Role::Other;
    constexpr std::string_view weights[] = {"W", "bias", "scale", "mean", "variance", "slope", "table", "anchors"};
    const std::string_view name = inputName(*node.row, input);
    if (name == "indices" || name == "lengths" || name == "im_info") return Role::Data;
    if (std::ranges::count(weights, name) > 0) return Role::Weight;
    const OpKind kind = node.row->kind;
    const bool takesData = kind == OpKind::Layer || kind == OpKind::Pool || kind == OpKind::Normalization ||
                           node.type == "NCHW2NHWC" || node.type == "NHWC2NCHW" || node.type == "Int8Quantize";
    return input == 0 && takesData ? Role::Data : Role::Other;
}

struct Use {
    Role role = Role::Other;
    NodeId node = noNode;
    bool isUpdated = false;
};

std::vector<Use> usesOf(const Graph& graph) {
    std::vector<Use> uses(graph.values.size());
    for (size_t id = 0; id < graph.nodes.size(); ++id) {
        const Node& node = graph.nodes[id];
        for (size_t index = 0; index < node.inputs.size(); ++index) {
            const ValueId input = node.inputs[index];
            if (graph.values[input].producer != noNode || uses[input].role != Role::Other) continue;
            uses[input].role = roleOf(node, int(index));
            uses[input].node = NodeId(id);
        }
        for (const ValueId capture : node.captures) {
            if (uses[capture].node == noNode) uses[capture].node = NodeId(id);
        }
        for (const ValueId output : node.outputs) {
            if (graph.values[output].overwrites != noValue) uses[graph.values[output].overwrites].isUpdated = true;
        }
    }
    return uses;
}

/// Where a net lists no outputs: what the ops give that nothing else depends on.
std::vector<ValueId> impliedOutputs(const Graph& graph) {
    const Readers readers(graph);
    std::unordered_map<std::string_view, ValueId> last;
    for (size_t id = 0; id < graph.values.size(); ++id) last[graph.values[id].source] = ValueId(id);
    std::vector<ValueId> outputs;
    for (const Node& node : graph.nodes) {
        if (!std::ranges::all_of(node.outputs, [&](ValueId value) { return readers.of(value).empty(); })) continue;
        for (const ValueId value : node.outputs) {
            const bool isScope = node.row && outputName(*node.row, int(&value - node.outputs.data())) == "scope";
            if (last[graph.values[value].source] == value && !isScope) outputs.push_back(value);
        }
    }
    return outputs;
}

class ModelReader {
public:
    ModelReader(const Path& path, const LoadOptions& options) : m_path(path), m_options(options) {}

    Model read() {
        m_options.progress.report("Reading the net");
        m_file = readNetFile(m_path);
        require(m_file.net != nullptr,
                "it is a checkpoint, which holds weights but no net; give it as the init file of a net");
        const NetDef& net = *m_file.net;
        require(net.op_size() + net.external_input_size() + net.external_output_size() > 0, "it holds no Caffe2 net");
        m_model.files = {m_path};
        m_model.warnings = m_file.warnings;
        m_record->source = m_file.source;
        m_record->def = &net;
        m_record->plan = m_file.plan;

        readWeights();
        rewrite();
        readValueInfo();
        listOutputs();
        bindInputs();
        applyShapeInfo();
        describe();

        m_model.arguments = attributesOf(net.arg());
        m_model.graph = m_record->untouched = std::make_shared<const Graph>(std::move(m_graph));
        m_record->init = m_given.init;
        m_model.record = m_record;
        return std::move(m_model);
    }

private:
    template <class... Args>
    void warn(fmt::format_string<const Args&...> format, const Args&... args) {
        m_model.warnings.push_back(fmt::format(format, args...));
    }

    void readWeights() {
        m_options.progress.report("Reading the weights");
        if (m_options.init.empty() && (m_file.init || !m_file.blobs.empty())) {
            m_given.addSaved(m_file.blobs);
            if (m_file.init) m_given.addInitNet(m_file.source, *m_file.init, m_options.progress);
            m_initName = m_path.filename().string();
            return;
        }
        const InitChoice choice = m_options.init.empty() ? findInitFile(m_path) : InitChoice{m_options.init};
        if (choice.path.empty()) return;
        try {
            withContext(fmt::format("its init file {}", choice.path.string()), [&] { readInitFile(choice.path); });
            require(!choice.isGuess || readsGivenBlob(), "it belongs to another net");
        } catch (const Error&) {
            if (!choice.isGuess) throw;
            m_given = {};
            return;
        }
        m_initName = choice.path.filename().string();
        m_model.files.push_back(choice.path);
        if (choice.isGuess) warn("The weights come from {}, the only init file beside the net", m_initName);
    }

    void readInitFile(const Path& path) {
        const NetFile file = readNetFile(path);
        m_given.addSaved(file.blobs);
        const NetDef* net = file.init ? file.init : file.blobs.empty() ? file.net : nullptr;
        if (net) m_given.addInitNet(file.source, *net, m_options.progress);
    }

    bool readsGivenBlob() const {
        return std::ranges::any_of(m_file.net->op(), [&](const OperatorDef& op) {
            return std::ranges::any_of(op.input(),
                                       [&](const std::string& blob) { return m_given.blobs.contains(blob); });
        });
    }

    void rewrite() {
        const NetDef& net = *m_file.net;
        const Stopwatch stopwatch;
        const std::unordered_set<std::string_view> outputs(net.external_output().begin(), net.external_output().end());
        std::unordered_set<std::string_view> inputs;
        const auto holds = [&](const std::string& blob) {
            if (inputs.empty()) inputs.insert(net.external_input().begin(), net.external_input().end());
            return m_given.blobs.contains(blob) || inputs.contains(blob);
        };
        m_graph =
            rewriteToSsa(m_file.source, net, {holds, [&](const std::string& blob) { return outputs.contains(blob); }});
        m_model.ssaTime = stopwatch.elapsed();
    }

    void readValueInfo() {
        Path path = valueInfoPathFor(m_path);
        std::error_code unreadable;
        const bool isOwn = exists(path, unreadable);
        if (!isOwn) path = m_path.parent_path() / "value_info.json";
        if (!exists(path, unreadable)) return;
        try {
            const std::string text = readTextFile(path);
            InputTypes types = parseValueInfo(text);
            const auto isListed = [&](ValueId input) { return types.contains(m_graph.values[input].source); };
            if (!isOwn && std::ranges::none_of(m_graph.inputs, isListed)) return;
            m_inputTypes = std::move(types);
            m_record->valueInfo = text;
            m_model.files.push_back(path);
        } catch (const Error& error) {
            warn("{} is ignored: {}", path.filename().string(), error.what());
        }
    }

    bool isListedAsInput(const std::string& blob) const {
        return m_inputTypes.contains(blob) || m_file.inputs.contains(blob);
    }

    /// `names` gets those of all values, on the first call.
    ValueId addFreeBlob(const std::string& blob, std::unordered_set<std::string>& names) {
        if (names.empty()) {
            for (const Value& value : m_graph.values) names.insert(value.name);
        }
        std::string name = blob;
        while (!names.insert(name).second) name += '_';
        return m_graph.inputs.emplace_back(m_graph.addValue({.name = name, .source = blob}));
    }

    void listOutputs() {
        const NetDef& net = *m_file.net;
        std::unordered_map<std::string, ValueId> known;
        for (const auto* list : {&m_graph.inputs, &m_graph.outputs}) {
            for (const ValueId value : *list) known[m_graph.values[value].source] = value;
        }
        m_graph.outputs.clear();
        const std::unordered_set<std::string_view> listed(net.external_input().begin(), net.external_input().end());
        std::unordered_set<std::string> names;
        std::unordered_set<std::string_view> seen;
        for (const std::string& blob : net.external_output()) {
            if (!seen.insert(blob).second) continue;
            if (const auto found = known.find(blob); found != known.end()) {
                m_graph.outputs.push_back(found->second);
            } else if (m_given.blobs.contains(blob) || listed.contains(blob)) {
                m_graph.outputs.push_back(addFreeBlob(blob, names));
            } else {
                warn("The net lists \"{}\" as an output, but nothing makes it", blob);
            }
        }
        if (m_graph.outputs.empty()) m_graph.outputs = impliedOutputs(m_graph);
    }

    /// Exporters fill the real input with zeros, often just one, so that the blob exists when the net is created.
    bool isPlaceholder(const GivenBlob& blob, const Use& use, bool comesFirst) const {
        if (!blob.isZeroFill || use.isUpdated || use.role == Role::Weight) return false;
        const TensorType& type = blob.weight->type();
        const bool isSingle = type.elements() == 1;
        if (isSingle && type.rank() == 1 && use.role == Role::Data) return true;
        if (!m_record->valueInfo.empty()) return false;
        return isSingle ? comesFirst || type.rank() == 2 : comesFirst && use.role == Role::Data;
    }

    /// Sorts the blobs that the net reads and does not make into weights and inputs.
    void bindInputs() {
        const NetDef& net = *m_file.net;
        std::unordered_map<std::string_view, int> positions;
        for (const std::string& blob : net.external_input()) positions.try_emplace(blob, int(positions.size()));
        addUnreadInputs();
        const std::vector<Use> uses = usesOf(m_graph);
        const std::vector<ValueId> free = std::exchange(m_graph.inputs, {});
        std::vector<std::string> missing;
        for (const ValueId id : free) {
            Value& value = m_graph.values[id];
            const bool comesFirst = id == free[0] || (!positions.empty() && value.source == net.external_input(0));
            const bool isListed = isListedAsInput(value.source);
            const auto given = m_given.blobs.find(value.source);
            if (given == m_given.blobs.end()) {
                if (!isListed && uses[id].role == Role::Weight) missing.push_back(markMissing(value, uses[id]));
            } else if (const GivenBlob& blob = given->second; !blob.weight) {
                warn("Kerf cannot make \"{}\" as the init net does: {}", value.source, blob.problem);
                value.record = blob.record;
            } else if (isListed ? blob.isZeroFill : isPlaceholder(blob, uses[id], comesFirst)) {
                if (blob.weight->type().elements() != 1) declare(value, blob.weight->type());
            } else {
                value.weight = blob.weight;
                value.record = blob.record;
            }
            if (const auto listed = m_inputTypes.find(value.source); listed != m_inputTypes.end())
                declare(value, listed->second);
            if (!value.weight || isListed) m_graph.inputs.push_back(id);
        }
        // Some exporters save the last batch with the weights.
        const bool hasSample = !free.empty() && uses[free[0]].role == Role::Data && m_record->valueInfo.empty();
        const auto isFed = [&](ValueId input) { return uses[input].node != noNode; };
        if (hasSample && std::ranges::none_of(m_graph.inputs, isFed)) m_graph.inputs.push_back(free[0]);
        std::ranges::stable_sort(m_graph.inputs, {}, [&](ValueId input) {
            const auto found = positions.find(m_graph.values[input].source);
            return found == positions.end() ? int(positions.size()) : found->second;
        });
        reportMissing(missing);
    }

    /// Callers may feed a blob that the net lists but never reads. Where the real inputs are listed, it is left out.
    void addUnreadInputs() {
        std::unordered_set<std::string> unread;
        for (const std::string& blob : m_file.net->external_input()) {
            const bool mayBeFed = m_record->valueInfo.empty() && !m_given.blobs.contains(blob);
            if (mayBeFed || m_inputTypes.contains(blob)) unread.insert(blob);
        }
        for (const Value& value : m_graph.values) {
            unread.erase(value.source);
            unread.erase(value.name);
        }
        for (const std::string& blob : m_file.net->external_input()) {
            if (unread.erase(blob) > 0) m_graph.inputs.push_back(m_graph.addValue({.name = blob, .source = blob}));
        }
    }

    static void declare(Value& value, const TensorType& type) {
        value.declared = type;
        value.declaredIsExample = true;
    }

    const std::string& markMissing(Value& value, const Use& use) const {
        const auto record = std::make_shared<MissingWeight>();
        record->mayBeDrawn = m_given.blobs.empty();
        record->message =
            fmt::format("the weight \"{}\" of {} is missing: {}", value.source, m_graph.describe(use.node),
                        m_initName.empty() ? "no init net was found beside the net, and none was named"
                                           : m_initName + " does not make it");
        value.record = record;
        return value.source;
    }

    void reportMissing(const std::vector<std::string>& missing) {
        if (missing.empty()) return;
        const std::string list = fmt::format("\"{}\"{}", missing[0], missing.size() > 1 ? " and others" : "");
        const std::string count = counted(int64_t(missing.size()), "weight");
        if (m_initName.empty()) return warn("No init net was found, so the net lacks {} ({})", count, list);
        warn("{} lacks {} ({})", m_initName, count, list);
    }

    void applyShapeInfo() {
        m_record->shapeInfo = readShapeInfo(m_file.net->arg());
        if (m_record->shapeInfo.empty()) return;
        // A stored name means the input of that name, or else the blob's last version.
        std::unordered_map<std::string_view, Value*> values;
        for (Value& value : m_graph.values) {
            Value*& chosen = values[value.source];
            if (!chosen || chosen->producer != noNode) chosen = &value;
        }
        for (BoundShape& shape : m_record->shapeInfo) {
            const auto found = values.find(shape.name);
            if (found == values.end()) continue;
            Value& value = *found->second;
            const bool isInput = value.producer == noNode && !value.weight;
            if (!value.declared && !value.weight) {
                value.declared = symbolicType(shape);
                value.declaredIsExample = isInput;
                for (Dim& dim : value.declared->shape) {
                    if (!isInput && !dim.isConstant()) dim = Dim::symbol("?");
                }
            }
            shape.name = value.name;
        }
    }

    void describe() {
        const NetDef& net = *m_file.net;
        auto& properties = m_model.properties;
        if (m_file.plan) properties.emplace_back("Plan", m_file.plan->name());
        if (!net.type().empty()) properties.emplace_back("Net type", net.type());
        if (net.has_num_workers()) properties.emplace_back("Workers", std::to_string(net.num_workers()));
        if (net.has_device_option()) {
            const std::string& name = pb::caffe2::DeviceTypeProto_Name(net.device_option().device_type());
            if (!name.empty()) properties.emplace_back("Device", name.substr(name.find('_') + 1));
        }
        if (!m_initName.empty()) properties.emplace_back("Weights", m_initName);
    }

    const Path& m_path;
    const LoadOptions& m_options;
    NetFile m_file;
    GivenBlobs m_given;
    std::string m_initName;
    InputTypes m_inputTypes;
    Graph m_graph;
    Model m_model{.dialect = &dialect()};
    std::shared_ptr<ModelRecord> m_record = std::make_shared<ModelRecord>();
};

}  // namespace

Model read(const Path& path, const LoadOptions& options) { return ModelReader(path, options).read(); }

}  // namespace kerf::caffe2
