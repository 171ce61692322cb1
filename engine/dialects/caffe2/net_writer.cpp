#include "engine/dialects/caffe2/net_writer.h"

#include <unordered_map>
#include <unordered_set>

#include "engine/dialects/caffe2/shape_info.h"
#include "engine/dialects/caffe2/ssa.h"

namespace kerf::caffe2 {
namespace {

using Renames = std::unordered_map<std::string, std::string>;

void rename(google::protobuf::RepeatedPtrField<std::string>& blobs, const Renames& renames) {
    for (std::string& blob : blobs) {
        if (const auto found = renames.find(blob); found != renames.end()) blob = found->second;
    }
}

/// Renames the blobs of the op's own workspace that its arguments list.
void renameListedBlobs(OperatorDef& op, const Renames& renames) {
    constexpr std::string_view lists[] = {"link_external", "alias_src", "alias_dst", "initializers"};
    for (Argument& argument : *op.mutable_arg()) {
        if (std::ranges::count(lists, argument.name()) > 0) rename(*argument.mutable_strings(), renames);
    }
}

void renameBlobs(NetDef& net, const Renames& renames) {
    rename(*net.mutable_external_input(), renames);
    rename(*net.mutable_external_output(), renames);
    for (OperatorDef& op : *net.mutable_op()) {
        rename(*op.mutable_input(), renames);
        rename(*op.mutable_output(), renames);
        renameListedBlobs(op, renames);
        for (Argument& argument : *op.mutable_arg()) {
            // The net of a Do op has names of its own.
            if (argument.has_n() && op.type() != "Do") renameBlobs(*argument.mutable_n(), renames);
        }
    }
}

void addWrittenBlobs(const NetDef& net, std::vector<std::string>& blobs) {
    for (const OperatorDef& op : net.op()) {
        blobs.insert(blobs.end(), op.output().begin(), op.output().end());
        for (const Argument& argument : op.arg()) {
            if (argument.has_n() && sharesWorkspace(op.type())) addWrittenBlobs(argument.n(), blobs);
        }
    }
}

/// The argument that an attribute was read from, if it is unchanged.
const Argument* sourceOf(const Attribute& attribute, const Arguments* arguments) {
    if (!arguments || attribute.sourceIndex < 0 || attribute.sourceIndex >= arguments->size()) return nullptr;
    const Argument& argument = (*arguments)[attribute.sourceIndex];
    return argument.name() == attribute.name ? &argument : nullptr;
}

void setDevice(OperatorDef& op, const DeviceOption& device) {
    pb::caffe2::DeviceOption& option = *op.mutable_device_option();
    option.set_device_type(int(device.type));
    device.id ? option.set_device_id(*device.id) : option.clear_device_id();
    device.nodeName.empty() ? option.clear_node_name() : option.set_node_name(device.nodeName);
}

class GraphWriter {
public:
    GraphWriter(const Graph& graph, Boundary boundary, WrittenNet& result)
        : m_graph(graph), m_boundary(boundary), m_readers(graph), m_net(result.net), m_blobs(result.blobs) {}

    void write() {
        m_blobs.resize(m_graph.values.size());
        nameInputs();
        nameOutputs();
        for (const Value& value : m_graph.values) m_valueNames.insert(value.name);
        for (size_t id = 0; id < m_graph.nodes.size(); ++id) writeNode(NodeId(id));
        writeOutputs();
    }

private:
    /// A blob name that nothing else has.
    std::string claim(const std::string& wanted, bool isOwnName = false) {
        std::string name = wanted;
        for (int attempt = 1; (!isOwnName && m_valueNames.contains(name)) || !m_taken.insert(name).second; ++attempt) {
            name = fmt::format("{}.{}", wanted, attempt);
            isOwnName = false;
        }
        return name;
    }

    const std::string& boundaryName(ValueId id) const {
        const Value& value = m_graph.values[id];
        return m_boundary == Boundary::SsaNames || value.source.empty() ? value.name : value.source;
    }

    void nameInputs() {
        const auto name = [&](ValueId id) {
            if (!m_blobs[id].empty()) return;
            m_blobs[id] = claim(m_taken.contains(boundaryName(id)) ? m_graph.values[id].name : boundaryName(id));
            m_holders[m_blobs[id]] = id;
            m_net.add_external_input(m_blobs[id]);
        };
        for (const ValueId id : m_graph.inputs) name(id);
        for (const ValueId id : m_graph.captures) name(id);
        for (ValueId id{0}; id < ValueId(m_graph.values.size()); id = ValueId(id + 1)) {
            if (m_graph.values[id].producer == noNode && (!m_readers.of(id).empty() || m_readers.isOutput(id)))
                name(id);
        }
    }

    void nameOutputs() {
        std::unordered_set<std::string> used;
        for (const ValueId id : m_graph.outputs) {
            if (m_graph.values[id].producer == noNode) used.insert(m_outputBlobs[id] = m_blobs[id]);
        }
        for (const ValueId id : m_graph.outputs) {
            if (m_outputBlobs.contains(id)) continue;
            const bool isFree = !used.contains(boundaryName(id));
            used.insert(m_outputBlobs[id] = isFree ? boundaryName(id) : claim(m_graph.values[id].name));
            m_taken.insert(m_outputBlobs[id]);
        }
        // A chain of in-place ops that ends in an output starts in that blob.
        for (const ValueId id : m_graph.outputs) {
            ValueId start = id;
            while (overwritten(start) != noValue && isFreeAfter(overwritten(start), m_graph.values[start].producer)) {
                start = overwritten(start);
            }
            if (m_graph.values[start].producer != noNode) m_wanted[start] = m_outputBlobs[id];
        }
    }

    /// The value that `id` must overwrite, if its op still reads that.
    ValueId overwritten(ValueId id) const {
        const Value& value = m_graph.values[id];
        if (value.producer == noNode || value.overwrites == noValue) return noValue;
        return std::ranges::binary_search(m_readers.of(value.overwrites), value.producer) ? value.overwrites : noValue;
    }

    bool isFreeAfter(ValueId id, NodeId node) const {
        return !m_readers.isOutput(id) && (m_readers.of(id).empty() || m_readers.of(id).back() <= node);
    }

    /// Whether the file already had the op write this output over that input.
    static bool workedInPlace(const Node& node, ValueId input, size_t output) {
        const auto* record = recordOf<OpRecord>(node);
        const OperatorDef* def = record ? record->def : nullptr;
        const size_t index = std::ranges::find(node.inputs, input) - node.inputs.begin();
        return def && def->type() == node.type && index < size_t(def->input_size()) &&
               output < size_t(def->output_size()) && def->input(int(index)) == def->output(int(output));
    }

    std::string blobForOutput(NodeId id, size_t index) {
        const Node& node = m_graph.nodes[id];
        const ValueId value = node.outputs[index];
        if (const auto wanted = m_wanted.find(value); wanted != m_wanted.end()) {
            const auto holder = m_holders.find(wanted->second);
            if (holder == m_holders.end()) return wanted->second;
            const bool readsIt = std::ranges::binary_search(m_readers.of(holder->second), id);
            if (isFreeAfter(holder->second, id) && (!readsIt || workedInPlace(node, holder->second, index))) {
                return wanted->second;
            }
        }
        return claim(m_graph.values[value].name, true);
    }

    void addCopy(const std::string& from, const std::string& to) {
        OperatorDef& copy = *m_net.add_op();
        copy.set_type("Copy");
        copy.add_input(from);
        copy.add_output(to);
    }

    /// An input's blob may be overwritten only where the caller gets it back under that name, or where it is state.
    bool mayOverwrite(ValueId earlier, ValueId output, NodeId node) const {
        if (!isFreeAfter(earlier, node)) return false;
        const auto wanted = m_outputBlobs.find(output);
        const bool isCallers = m_graph.values[earlier].producer == noNode && !m_graph.values[earlier].weight;
        return !isCallers || wanted == m_outputBlobs.end() || wanted->second == m_blobs[earlier];
    }

    void writeNode(NodeId id) {
        const Node& node = m_graph.nodes[id];
        m_copies.clear();
        for (size_t index = 0; index < node.outputs.size(); ++index) {
            const ValueId output = node.outputs[index];
            if (output == noValue) continue;
            const ValueId earlier = overwritten(output);
            const bool inPlace = earlier != noValue && mayOverwrite(earlier, output, id);
            m_blobs[output] = inPlace ? m_blobs[earlier] : blobForOutput(id, index);
            if (earlier != noValue && !inPlace) addCopy(m_blobs[earlier], m_copies[earlier] = m_blobs[output]);
            m_holders[m_blobs[output]] = output;
        }
        withContext(m_graph.describe(id), [&] { writeOp(node, *m_net.add_op()); });
    }

    const std::string& blobToRead(ValueId value) const {
        const auto copy = m_copies.find(value);
        return copy == m_copies.end() ? m_blobs[value] : copy->second;
    }

    void writeOp(const Node& node, OperatorDef& op) {
        const auto* record = recordOf<OpRecord>(node);
        const OperatorDef* def = record ? record->def : nullptr;
        const Nesting* nesting = record ? record->nesting.get() : nullptr;
        if (def) op = *def;
        op.clear_input();
        op.clear_output();
        op.clear_arg();
        op.clear_control_input();
        op.set_type(node.type);
        if (op.name() != node.name) op.set_name(node.name);
        if (record && record->device) setDevice(op, *record->device);

        size_t inputs = nesting && !sharesWorkspace(node.type) ? nesting->listedInputs : node.inputs.size();
        while (inputs > 0 && node.inputs[inputs - 1] == noValue) --inputs;
        for (const ValueId input : std::span(node.inputs).first(inputs)) {
            require(input != noValue, "a Caffe2 op cannot leave out an input in the middle");
            op.add_input(blobToRead(input));
        }
        for (const ValueId output : node.outputs) op.add_output(output == noValue ? claim("unused") : m_blobs[output]);
        // Caffe2 insists on the second output of these.
        if (!def && op.output_size() == 1 && (node.type == "Concat" || node.type == "Reshape")) {
            op.add_output(claim(op.output(0) + "_dims"));
        }
        pinSeed(node, op);

        const Renames renames = renamesFor(node, nesting);
        for (const Attribute& attribute : node.attributes) {
            const Argument* source = sourceOf(attribute, def ? &def->arg() : nullptr);
            Argument& argument = addArgument(*op.mutable_arg(), attribute.name);
            if (attribute.as<GraphPtr>()) {
                writeNestedNet(node, attribute, source, renames, argument);
            } else if (source) {
                argument = *source;
                if (argument.has_kerf_deferred()) record->source->files.restore(argument);
            } else {
                setArgument(argument, attribute.data, node.type);
            }
        }
        renameListedBlobs(op, renames);
    }

    /// A random op's numbers follow from the name of its blob, so one that is renamed takes its seed along.
    void pinSeed(const Node& node, OperatorDef& op) const {
        constexpr std::string_view randomOps[] = {"GaussianFill", "MSRAFill", "UniformFill", "UniformIntFill",
                                                  "XavierFill"};
        if (std::ranges::count(randomOps, node.type) == 0 || node.outputs.empty() || node.outputs[0] == noValue) return;
        if (op.output(0) != m_graph.values[node.outputs[0]].source) {
            op.mutable_device_option()->set_random_seed(randomSeedOf(m_graph, node));
        }
    }

    /// From the names that a node's nested nets use to those written here.
    Renames renamesFor(const Node& node, const Nesting* nesting) const {
        Renames renames;
        if (nesting && node.type != "Do" && node.type != "Onnxifi") {
            for (size_t i = 0; i < std::min(node.inputs.size(), nesting->inputBlobs.size()); ++i) {
                renames[nesting->inputBlobs[i]] = blobToRead(node.inputs[i]);
            }
            for (size_t i = 0; i < std::min(node.outputs.size(), nesting->outputBlobs.size()); ++i) {
                if (node.outputs[i] != noValue) renames[nesting->outputBlobs[i]] = m_blobs[node.outputs[i]];
            }
        }
        for (const ValueId capture : node.captures)
            renames.try_emplace(m_graph.values[capture].source, blobToRead(capture));
        return renames;
    }

    void writeNestedNet(const Node& node, const Attribute& attribute, const Argument* source, Renames renames,
                        Argument& argument) {
        const Graph& nested = **attribute.as<GraphPtr>();
        const auto* record = recordOf<NetRecord>(nested);
        NetDef net;
        if (source && record) {
            record->source->files.restore(net = *record->def);
        } else {
            net = writeGraph(nested, record ? record->def : nullptr).net;
        }
        if (sharesWorkspace(node.type)) {
            // Its private blobs live in this workspace too, so they must not take the name of anything here.
            std::vector<std::string> written;
            addWrittenBlobs(net, written);
            for (const std::string& blob : written) {
                if (!renames.contains(blob)) renames[blob] = claim(blob);
            }
        }
        renameBlobs(net, renames);
        if (node.type == "Onnxifi") {
            argument.set_s(net.SerializeAsString());
        } else if (source && source->has_s()) {
            argument.set_s(textOf(net));
        } else {
            *argument.mutable_n() = std::move(net);
        }
    }

    void writeOutputs() {
        // An output may sit in the blob that another one needs, so those move out of the way first.
        std::unordered_set<std::string> targets;
        for (const auto& [id, blob] : m_outputBlobs) targets.insert(blob);
        std::vector<std::pair<std::string, std::string>> moves;
        std::unordered_set<ValueId> seen;
        for (const ValueId id : m_graph.outputs) {
            if (!seen.insert(id).second) continue;
            const std::string& target = m_outputBlobs[id];
            m_net.add_external_output(target);
            if (m_blobs[id] == target) continue;
            moves.emplace_back(targets.contains(m_blobs[id]) ? claim(m_blobs[id]) : m_blobs[id], target);
            if (moves.back().first != m_blobs[id]) addCopy(m_blobs[id], moves.back().first);
        }
        for (const auto& [from, to] : moves) addCopy(from, to);
    }

    const Graph& m_graph;
    Boundary m_boundary;
    const Readers m_readers;
    NetDef& m_net;
    std::vector<std::string>& m_blobs;
    std::unordered_set<std::string> m_taken;
    std::unordered_set<std::string_view> m_valueNames;
    std::unordered_map<std::string, ValueId> m_holders;      ///< The value that each blob holds so far.
    std::unordered_map<ValueId, std::string> m_outputBlobs;  ///< Where each output must end up.
    std::unordered_map<ValueId, std::string> m_wanted;       ///< Blobs that save a Copy at the end.
    std::unordered_map<ValueId, std::string> m_copies;       ///< What the current op reads in place of a value.
};

void copySettings(const NetDef& from, NetDef& to) {
    if (from.has_type()) to.set_type(from.type());
    if (from.has_num_workers()) to.set_num_workers(from.num_workers());
    if (from.has_device_option()) *to.mutable_device_option() = from.device_option();
    *to.mutable_partition_info() = from.partition_info();
    to.mutable_unknown_fields()->MergeFrom(from.unknown_fields());
}

/// The stored shapes of the graph's values, under the names that those were written with.
std::vector<BoundShape> shapesIn(const Graph& graph, const std::vector<std::string>& blobs,
                                 const std::vector<BoundShape>& stored) {
    std::unordered_map<std::string_view, const BoundShape*> byName;
    for (const BoundShape& shape : stored) byName[shape.name] = &shape;
    std::vector<BoundShape> shapes;
    std::unordered_set<std::string_view> seen;
    for (size_t id = 0; id < graph.values.size(); ++id) {
        const auto found = byName.find(graph.values[id].name);
        if (found == byName.end() || blobs[id].empty() || !seen.insert(blobs[id]).second) continue;
        shapes.push_back(*found->second);
        shapes.back().name = blobs[id];
    }
    return shapes;
}

}  // namespace

WrittenNet writeGraph(const Graph& graph, const NetDef* settings, Boundary boundary) {
    WrittenNet result;
    if (!graph.name.empty()) result.net.set_name(graph.name);
    if (settings) copySettings(*settings, result.net);
    GraphWriter(graph, boundary, result).write();
    return result;
}

WrittenNet writeNet(const Model& model) {
    const auto* record = recordOf<ModelRecord>(model);
    const NetDef* def = record ? record->def : nullptr;
    const bool isUntouched = def && record->untouched == model.graph;
    WrittenNet result;
    if (isUntouched) {
        record->source->files.restore(result.net = *def);
        result.net.clear_arg();
        for (const Value& value : model.graph->values) result.blobs.push_back(value.source);
    } else {
        result = writeGraph(*model.graph, def);
    }

    Arguments& arguments = *result.net.mutable_arg();
    for (const Attribute& attribute : model.arguments) {
        if (!isUntouched && isShapeInfo(attribute.name)) {
            if (record && !findArgument(arguments, "shape_info")) {
                addShapeInfo(arguments, "", shapesIn(*model.graph, result.blobs, record->shapeInfo));
            }
        } else if (const Argument* source = sourceOf(attribute, def ? &def->arg() : nullptr)) {
            *arguments.Add() = *source;
        } else {
            setArgument(addArgument(arguments, attribute.name), attribute.data);
        }
    }
    if (record && record->partitions) {
        result.net.clear_partition_info();
        for (const PartitionInfo& partition : *record->partitions) {
            pb::caffe2::PartitionInfo& info = *result.net.add_partition_info();
            info.set_name(partition.name);
            info.mutable_device_id()->Add(partition.deviceIds.begin(), partition.deviceIds.end());
        }
    }
    return result;
}

}  // namespace kerf::caffe2
