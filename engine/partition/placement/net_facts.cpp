#include "engine/partition/placement/net_facts.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/base/text.h"
#include "engine/ir/dialect.h"
#include "engine/ir/graph/nested.h"
#include "engine/ir/graph/weights.h"

namespace kerf {
namespace {

bool isStateful(const Shapes& shapes, NodeId node) {
    return std::ranges::any_of(shapes.instructionsOf(node),
                               [](const Instruction& instruction) { return instruction.op.traits().stateful; });
}

/// Where a net gives an output under the name of an input or weight, exported parts hold both in one blob.
std::unordered_map<ValueId, ValueId> inputsReplacedByOutputs(const Graph& graph) {
    std::unordered_map<std::string_view, ValueId> renamed;
    for (const ValueId output : graph.outputs) {
        if (graph.values[output].name != graph.values[output].source) renamed[graph.values[output].source] = output;
    }
    std::unordered_map<ValueId, ValueId> replaced;
    for (int id = 0; id < graph.values.size() && !renamed.empty(); ++id) {
        if (graph.values[id].producer != noNode) continue;
        if (const auto output = renamed.find(graph.values[id].source); output != renamed.end())
            replaced[output->second] = ValueId(id);
    }
    return replaced;
}

}  // namespace

NetFacts::NetFacts(ShapesPtr shapes) : m_shapes(std::move(shapes)), m_readers(*m_shapes->graph) {
    std::unordered_map<std::string_view, int> known;
    for (const Node& node : graph().nodes) {
        const auto [entry, isNew] = known.try_emplace(node.type, m_types.size());
        if (isNew) m_types.push_back(node.type);
        m_typeOf.push_back(entry->second);
    }
    measureValues();
    linkOps();
    measureOps();
}

void NetFacts::measureValues() {
    Estimator estimator(m_shapes->assumedSizes);
    m_kinds.reserve(graph().values.size());
    m_bytes.reserve(graph().values.size());
    for (int index = 0; index < graph().values.size(); ++index) {
        const auto id = ValueId(index);
        const WeightPtr& weight = graph().values[id].weight;
        m_kinds.push_back(weight ? Kind::Weight : m_shapes->isConstant(id) ? Kind::Constant : Kind::Data);
        const TensorType* type = m_shapes->type(id);
        if (!type && weight) type = &weight->type();
        m_bytes.push_back(type ? estimator.bytes(*type) : Estimate::unknown());
    }
    // An init net gives an input only a placeholder.
    const Dialect* dialect = dialectOf(graph());
    const bool hasDefaults = dialect && !dialect->traits().hasInitNet;
    for (const ValueId input : graph().inputs)
        m_kinds[input] = hasDefaults && graph().values[input].weight ? Kind::Default : Kind::Data;
}

void NetFacts::linkOps() {
    std::vector<int> lastReader(graph().values.size(), -1);
    NodeId lastStateful = noNode;
    const std::unordered_map<ValueId, ValueId> replaced = inputsReplacedByOutputs(graph());
    for (int op = 0; op < opCount(); ++op) {
        const Node& node = graph().nodes[op];
        for (const auto* list : {&node.inputs, &node.captures}) {
            for (const ValueId value : *list) {
                if (value == noValue || std::exchange(lastReader[value], op) == op) continue;
                m_reads.push_back(value);
                if (graph().values[value].producer != noNode) m_before.push_back(graph().values[value].producer);
            }
        }
        const auto waitForReaders = [&](ValueId value) {
            for (const NodeId reader : value == noValue ? std::span<const NodeId>() : m_readers.of(value)) {
                if (reader < op) m_before.push_back(reader);
            }
        };
        for (const ValueId output : node.outputs) {
            if (output == noValue) continue;
            waitForReaders(graph().values[output].overwrites);
            if (const auto input = replaced.find(output); input != replaced.end()) waitForReaders(input->second);
        }
        if (isStateful(*m_shapes, NodeId(op))) {
            if (lastStateful != noNode) m_before.push_back(lastStateful);
            lastStateful = NodeId(op);
        }
        m_readStarts.push_back(m_reads.size());
        m_beforeStarts.push_back(m_before.size());
    }
}

void NetFacts::measureOps() {
    for (int op = 0; op < opCount(); ++op) {
        m_nestedWeightBytes.push_back(double(nestedWeightBytesOf(graph().nodes[op])));
        m_constantOps.push_back(m_shapes->nodes[op].constant &&
                                std::ranges::all_of(reads(op), [&](ValueId value) { return isConstant(value); }));
    }

    m_liveBytes.assign(opCount() + 1, 0);
    for (int index = 0; index < graph().values.size(); ++index) {
        const auto id = ValueId(index);
        if (isConstant(id) || opCount() == 0) continue;
        const int first = std::max<int>(graph().values[id].producer, 0);
        const std::span<const NodeId> users = m_readers.of(id);
        const int last = m_readers.isOutput(id) ? opCount() - 1 : users.empty() ? first : int(users.back());
        m_liveBytes[first] += m_bytes[id].value;
        m_liveBytes[last + 1] -= m_bytes[id].value;
    }
    std::partial_sum(m_liveBytes.begin(), m_liveBytes.end(), m_liveBytes.begin());
}

bool NetFacts::isUnknownOp(int op) const {
    return findWithin(graph().nodes[op], [](const Node& node) { return !node.row; }) != nullptr;
}

bool NetFacts::widensOneRow(int op) const {
    const Node& node = graph().nodes[op];
    if ((node.type != "Tile" && node.type != "Expand") || node.inputs.empty() || node.outputs.empty()) return false;
    if (node.inputs[0] == noValue || node.outputs[0] == noValue) return false;
    const TensorType* row = m_shapes->type(node.inputs[0]);
    const TensorType* wide = m_shapes->type(node.outputs[0]);
    if (!row || !wide || wide->rank() == 0 || wide->shape[0] == 1) return false;
    return row->rank() < wide->rank() || row->shape[0] == 1;
}

ValueId NetFacts::findValue(const std::string& name) const {
    std::call_once(m_named, [&] {
        m_valuesByName.reserve(graph().values.size());
        for (int id = 0; id < graph().values.size(); ++id) m_valuesByName.emplace(graph().values[id].name, ValueId(id));
    });
    const auto found = m_valuesByName.find(name);
    return found == m_valuesByName.end() ? noValue : found->second;
}

NodeId NetFacts::find(const OpRef& op) const {
    int64_t position = noNode;
    if (const ValueId output = findValue(op.output); output != noValue) {
        position = graph().values[output].producer;
    } else if (op.output.starts_with('#')) {
        position = parseInteger(std::string_view(op.output).substr(1)).value_or(noNode);
    }
    const bool matches = position >= 0 && position < opCount() && graph().nodes[position].type == op.type;
    return matches ? NodeId(position) : noNode;
}

std::shared_ptr<const Support> NetFacts::supportOf(const Target& target) const {
    constexpr size_t remembered = 16;  // Editing a rule file makes a new target with each change.
    const std::scoped_lock lock(m_mutex);
    for (const auto& [known, support] : m_support) {
        if (known == target) return support;
    }
    if (m_support.size() == remembered) m_support.erase(m_support.begin());
    return m_support.emplace_back(target, std::make_shared<Support>(*this, target)).second;
}

}  // namespace kerf
