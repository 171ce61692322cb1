#include "engine/dialects/caffe2/ssa.h"

#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/base/limits.h"
#include "engine/base/text_message.h"
#include "engine/dialects/caffe2/data_types.h"
#include "engine/dialects/caffe2/dialect.h"
#include "engine/dialects/caffe2/in_place.h"
#include "engine/dialects/caffe2/messages.h"
#include "engine/runtime/scope.h"

namespace kerf::caffe2 {
namespace {

using Names = std::unordered_set<std::string>;

/// The strings of all the op's arguments of these names.
Names listedBlobs(const OperatorDef& op, std::initializer_list<std::string_view> argumentNames) {
    Names blobs;
    for (const std::string_view name : argumentNames) {
        const Argument* argument = findArgument(op.arg(), name);
        if (argument) blobs.insert(argument->strings().begin(), argument->strings().end());
    }
    return blobs;
}

/// Whether the argument is a net. Older files hold a recurrent op's net as text, and Onnxifi holds its net serialized.
bool holdsNet(const OperatorDef& op, const Argument& argument) {
    if (argument.has_n()) return true;
    if (argument.s().empty()) return false;
    if (argument.name().ends_with("step_net")) return true;
    if (argument.name() != "onnx_model" || op.type() != "Onnxifi") return false;
    const Argument* useOnnx = findArgument(op.arg(), "use_onnx");
    return !useOnnx || useOnnx->i() == 0;
}

/// Adds every blob that the net may read before writing it.
void addFreeReads(const NetDef& net, Names& reads) {
    Names written;
    for (const OperatorDef& op : net.op()) {
        Names own(op.input().begin(), op.input().end());
        for (const Argument& argument : op.arg()) {
            if (argument.has_n()) addFreeReads(argument.n(), own);
        }
        for (const std::string& blob : own) {
            if (!written.contains(blob)) reads.insert(blob);
        }
        if (!sharesWorkspace(op.type())) written.insert(op.output().begin(), op.output().end());
    }
}

Names writtenBy(const Graph& net) {
    Names blobs;
    for (const ValueId value : net.outputs) blobs.insert(net.values[value].source);
    return blobs;
}

/// By their names in its net, the blobs that a Do op binds. Its row reports the bindings that make no sense.
std::unordered_map<std::string, std::string> outerBlobs(const OperatorDef& op) {
    std::unordered_map<std::string, std::string> blobs;
    const Argument* names = findArgument(op.arg(), "inner_blobs");
    const Argument* indices = findArgument(op.arg(), "outer_blobs_idx");
    if (!names || !indices) return blobs;
    // The indices count the inputs and then the outputs, each without the scope.
    const int inputs = op.input_size() - 1;
    for (int i = 0; i < std::min(names->strings_size(), indices->ints_size()); ++i) {
        const int64_t index = indices->ints(i);
        if (index < 0 || index >= inputs + op.output_size()) continue;
        blobs.emplace(names->strings(i), index < inputs ? op.input(int(index)) : op.output(int(index) - inputs));
    }
    return blobs;
}

/// What the nets of one file share while they are rewritten.
struct FileContext {
    SourcePtr source;
    std::unordered_map<std::string_view, const OpDefinition*> rows{};
    std::unordered_map<std::string, GraphPtr> forwardNets{};  ///< By the name of the scope that they ran in.
};

class SsaRewriter {
public:
    SsaRewriter(FileContext& file, const NetDef& net, const Surroundings& surroundings, int depth)
        : m_file(file), m_net(net), m_surroundings(surroundings), m_depth(depth) {
        require(depth <= limits::nesting, "nets are nested more than {} deep", limits::nesting);
    }

    Graph rewrite() {
        const size_t expectedValues = m_net.op_size() * 3 / 2 + m_net.external_input_size();
        m_graph.name = m_net.name();
        m_graph.nodes.reserve(m_net.op_size());
        m_graph.values.reserve(expectedValues);
        m_blobs.reserve(expectedValues);
        // One block holds the records of all ops.
        const auto records = std::make_shared<std::vector<OpRecord>>(m_net.op_size());
        for (int position = 0; position < m_net.op_size(); ++position) {
            const OperatorDef& op = m_net.op(position);
            require(!op.type().empty(), "op {} has no type", position);
            try {
                addOp(op, {records, &(*records)[position]});
            } catch (const Error& error) {
                fail("{} \"{}\": {}", op.type(), op.name().empty() && op.output_size() > 0 ? op.output(0) : op.name(),
                     error.what());
            }
        }
        collectOutputs();
        nameValues();
        return std::move(m_graph);
    }

private:
    struct Blob {
        ValueId current = noValue;
        int version = -1;  ///< -1 is the value that it came with.
        int repeat = 0;    ///< Writes since the version last changed.
        bool holdsDefault = false;
        bool keepsName = false;
    };
    struct Version {
        Blob* blob;
        int version;
        int repeat;
    };
    struct NestedNet {
        int attribute;
        Graph graph;
    };

    void addOp(const OperatorDef& op, std::shared_ptr<OpRecord> record) {
        const auto [row, isNewType] = m_file.rows.try_emplace(op.type());
        if (isNewType) row->second = dialect().findOp("", op.type());
        Node node{
            .type = op.type(), .name = op.name(), .attributes = attributesOf(op, m_file.source), .row = row->second};
        node.inputs.reserve(op.input_size());
        for (const std::string& blob : op.input()) node.inputs.push_back(read(blob));
        record->source = m_file.source;
        record->def = &op;
        if (op.type() == "CreateScope") record->scopes = std::make_shared<ScopePool>();

        if (std::ranges::any_of(op.arg(), [&](const Argument& argument) { return holdsNet(op, argument); })) {
            record->nesting = linkNestedNets(op, node);
        } else {
            const InPlaceRule rule = inPlaceRule(op.type());
            const bool isFill = op.type() == "ConstantFill" || givenFillType(op.type()) != DType::Unknown;
            for (int output = 0; output < op.output_size(); ++output) {
                const int input = rule.inputFor(output);
                const bool inPlace = input >= 0 && input < op.input_size() && op.input(input) == op.output(output);
                node.outputs.push_back(write(op.output(output), inPlace, isFill));
                if (inPlace) m_graph.values.back().overwrites = node.inputs[input];
            }
        }
        node.record = std::move(record);
        m_graph.addNode(std::move(node));
    }

    Blob& blobNamed(const std::string& name) {
        const auto found = m_blobs.find(name);
        return found != m_blobs.end() ? found->second : m_blobs[name];
    }

    ValueId addVersion(Blob& blob, const std::string& name) {
        m_versions.push_back({&blob, blob.version, blob.repeat});
        m_graph.values.emplace_back().source = name;
        return blob.current = ValueId(m_graph.values.size() - 1);
    }

    ValueId read(const std::string& name) {
        Blob& blob = blobNamed(name);
        if (blob.current == noValue) {
            m_graph.inputs.push_back(addVersion(blob, name));
            m_graph.values.back().name = name;
            blob.keepsName = true;
        }
        return blob.current;
    }

    ValueId write(const std::string& name, bool inPlace = false, bool isFill = false) {
        Blob& blob = blobNamed(name);
        // Caffe2 takes a blob's first fill for a default, which the next write replaces under the same name.
        if (inPlace || std::exchange(blob.holdsDefault, isFill && blob.version < 0)) {
            ++blob.repeat;
        } else {
            ++blob.version;
            blob.repeat = 0;
        }
        return addVersion(blob, name);
    }

    bool holds(const std::string& blob) const { return m_blobs.contains(blob) || m_surroundings.holds(blob); }

    /// Whether anything but the nested net that writes a blob may read it.
    bool isRead(const std::string& blob) {
        if (!m_reads) {
            m_reads.emplace();
            for (const OperatorDef& op : m_net.op()) {
                m_reads->insert(op.input().begin(), op.input().end());
                for (const Argument& argument : op.arg()) {
                    if (argument.has_n()) addFreeReads(argument.n(), *m_reads);
                }
            }
        }
        return m_reads->contains(blob) || m_surroundings.needs(blob);
    }

    const NetDef& netIn(const Argument& argument) const {
        if (argument.has_n()) return argument.n();
        NetDef& net = m_file.source->make<NetDef>();
        withContext(argument.name(), [&] {
            if (argument.name() != "onnx_model") return parseTextMessage(argument.s(), net);
            require(net.ParseFromString(argument.s()), "it is not a NetDef");
        });
        settle(net, *m_file.source);
        return net;
    }

    Surroundings surroundingsIn(const OperatorDef& op, const NetDef& net) {
        if (sharesWorkspace(op.type())) {
            const auto needs = [this, outputs = Names(op.output().begin(), op.output().end())](
                                   const std::string& blob) { return outputs.contains(blob) || isRead(blob); };
            // In a loop, a blob may also hold what an earlier iteration wrote.
            return {[this, needs, &op](const std::string& blob) {
                        return holds(blob) || (op.type() == "While" && needs(blob));
                    },
                    needs};
        }
        if (op.type() == "Do") {
            // The workspace outlives the net, and a gradient op may read any blob in it.
            return {[this, outer = outerBlobs(op)](const std::string& blob) {
                        return outer.contains(blob) && holds(outer.at(blob));
                    },
                    [](const std::string&) { return true; }};
        }
        Names results = listedBlobs(op, {"link_internal", "output_names"});
        results.insert(net.external_output().begin(), net.external_output().end());
        return {[](const std::string&) { return false; },
                [results](const std::string& blob) { return results.contains(blob); }};
    }

    std::shared_ptr<Nesting> linkNestedNets(const OperatorDef& op, Node& node) {
        auto nesting = std::make_shared<Nesting>(Nesting{{op.input().begin(), op.input().end()},
                                                         {op.output().begin(), op.output().end()},
                                                         op.input_size(),
                                                         op.is_gradient_op()});
        m_linkedInputs = Names(op.input().begin(), op.input().end());
        std::vector<NestedNet> nets;
        for (int index = 0; index < op.arg_size(); ++index) {
            if (!holdsNet(op, op.arg(index))) continue;
            const auto record = std::make_shared<NetRecord>();
            record->source = m_file.source;
            record->def = &netIn(op.arg(index));
            nets.push_back(
                {index, SsaRewriter(m_file, *record->def, surroundingsIn(op, *record->def), m_depth + 1).rewrite()});
            nets.back().graph.record = record;
        }
        if (sharesWorkspace(op.type())) {
            linkSharedNets(op, nets, node, *nesting);
        } else if (op.type() == "Do") {
            const auto bound = outerBlobs(op);
            for (const ValueId value : nets[0].graph.inputs) {
                const auto outer = bound.find(nets[0].graph.values[value].source);
                if (outer != bound.end() && holds(outer->second)) addInput(outer->second, node, *nesting);
            }
        } else {
            captureOuterBlobs(op, nets, node);
        }
        for (NestedNet& net : nets)
            node.attributes[net.attribute].data = std::make_shared<const Graph>(std::move(net.graph));
        if (op.type() == "Do" && !op.input().empty()) {
            GraphPtr& last = m_file.forwardNets[*op.input().rbegin()];
            nesting->forwardNet = last;
            if (!op.is_gradient_op()) last = *node.attributes[nets[0].attribute].as<GraphPtr>();
        }
        addNestedOutputs(op, node, *nesting);
        return nesting;
    }

    /// For an op that hands its nets some blobs, and lets them see the rest of the workspace.
    void captureOuterBlobs(const OperatorDef& op, std::vector<NestedNet>& nets, Node& node) {
        const Argument* timestep = findArgument(op.arg(), "timestep");
        const Names weights = listedBlobs(op, {"initializers"});
        Names handed = listedBlobs(op, {"link_internal", "input_names"});
        if (op.type() != "Onnxifi") handed.insert(timestep ? timestep->s() : "timestep");
        for (NestedNet& net : nets) {
            capture(net.graph, node, [&](const std::string& blob) {
                return !handed.contains(blob) && (holds(blob) || weights.contains(blob));
            });
        }
    }

    void linkSharedNets(const OperatorDef& op, std::vector<NestedNet>& nets, Node& node, Nesting& nesting) {
        const bool isLoop = op.type() == "While";
        Names outputs(nesting.outputBlobs.begin(), nesting.outputBlobs.end());
        const Graph* condition = nullptr;
        for (const NestedNet& net : nets) {
            if (op.arg(net.attribute).name() == "cond_net") condition = &net.graph;
            for (const ValueId value : net.graph.outputs) {
                const std::string& blob = net.graph.values[value].source;
                if (outputs.insert(blob).second) nesting.outputBlobs.push_back(blob);
            }
        }
        const Names fromCondition = condition ? writtenBy(*condition) : Names();
        for (NestedNet& net : nets) {
            // What a loop writes changes between iterations, so its nets take that as inputs.
            capture(net.graph, node, [&](const std::string& blob) { return !isLoop || !outputs.contains(blob); });
            Names reads;
            if (isLoop) addFreeReads(*recordOf<NetRecord>(net.graph)->def, reads);
            for (const ValueId value : net.graph.inputs) {
                const std::string& blob = net.graph.values[value].source;
                const bool comesFromCondition = condition != &net.graph && fromCondition.contains(blob);
                if (reads.contains(blob) && !comesFromCondition) addInput(blob, node, nesting);
            }
        }
        const bool hasTwoBranches = !isLoop && nets.size() == 2;
        const Names fromFirst = writtenBy(nets.front().graph);
        const Names fromLast = writtenBy(nets.back().graph);
        for (const std::string& blob : nesting.outputBlobs) {
            const bool alwaysWritten = hasTwoBranches && fromFirst.contains(blob) && fromLast.contains(blob);
            if (!alwaysWritten && holds(blob)) addInput(blob, node, nesting);
        }
    }

    void addInput(const std::string& blob, Node& node, Nesting& nesting) {
        if (!m_linkedInputs.insert(blob).second) return;
        nesting.inputBlobs.push_back(blob);
        node.inputs.push_back(read(blob));
    }

    /// Turns the nested net's inputs for which `comesFromHere` holds into captures.
    void capture(Graph& nested, Node& node, const BlobTest& comesFromHere) {
        std::unordered_set<ValueId> captured(node.captures.begin(), node.captures.end());
        for (const ValueId value : std::exchange(nested.inputs, {})) {
            const std::string& blob = nested.values[value].source;
            const bool isCaptured = comesFromHere(blob);
            (isCaptured ? nested.captures : nested.inputs).push_back(value);
            if (isCaptured && captured.insert(read(blob)).second) node.captures.push_back(read(blob));
        }
    }

    void addNestedOutputs(const OperatorDef& op, Node& node, const Nesting& nesting) {
        const bool worksInPlace = sharesWorkspace(op.type()) || op.type() == "Do";
        std::vector<ValueId> reads = node.reads();
        std::ranges::sort(reads);
        for (const std::string& blob : nesting.outputBlobs) {
            const ValueId previous = blobNamed(blob).current;
            node.outputs.push_back(write(blob));
            if (worksInPlace && std::ranges::binary_search(reads, previous))
                m_graph.values.back().overwrites = previous;
        }
    }

    void collectOutputs() {
        for (ValueId id{0}; id < ValueId(m_graph.values.size()); id = ValueId(id + 1)) {
            Value& value = m_graph.values[id];
            Blob& blob = *m_versions[id].blob;
            if (blob.current != id || value.producer == noNode || !m_surroundings.needs(value.source)) continue;
            m_graph.outputs.push_back(id);
            if (!std::exchange(blob.keepsName, true)) value.name = value.source;
        }
    }

    void nameValues() {
        Names dotted;
        const auto isTaken = [&](const std::string& name) {
            const auto found = m_blobs.find(name);
            return found != m_blobs.end() && found->second.keepsName;
        };
        for (size_t id = 0; id < m_graph.values.size(); ++id) {
            Value& value = m_graph.values[id];
            if (!value.name.empty()) continue;
            const Version& version = m_versions[id];
            std::string name =
                version.version < 0 ? value.source : value.source + '_' + std::to_string(version.version);
            if (version.repeat > 0 || isTaken(name)) {
                const std::string stem = std::move(name);
                int repeat = std::max(version.repeat, 1);
                do {
                    name = fmt::format("{}.{}", stem, repeat++);
                } while (isTaken(name) || !dotted.insert(name).second);
            }
            value.name = std::move(name);
        }
    }

    FileContext& m_file;
    const NetDef& m_net;
    const Surroundings& m_surroundings;
    int m_depth;
    Graph m_graph;
    std::unordered_map<std::string, Blob> m_blobs;
    std::vector<Version> m_versions;  ///< By ValueId.
    std::optional<Names> m_reads;
    Names m_linkedInputs;  ///< Of the op whose nested nets are being linked.
};

}  // namespace

Graph rewriteToSsa(const SourcePtr& source, const NetDef& net, const Surroundings& surroundings) {
    FileContext file{source};
    return SsaRewriter(file, net, surroundings, 0).rewrite();
}

bool sharesWorkspace(std::string_view opType) { return opType == "If" || opType == "AsyncIf" || opType == "While"; }

}  // namespace kerf::caffe2
