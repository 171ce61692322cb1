#include "engine/ir/shapes/dim_joins.h"

#include <set>
#include <utility>

#include "engine/ir/lowering/graph_lowering.h"
#include "engine/ir/ops/elementwise.h"
#include "engine/ir/ops/matmul.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/recurrent.h"

namespace kerf {
namespace {

/// One axis of one input, whose label some other axis has too.
struct Namesake {
    Dim* dim;
    Dim label;
    Dim symbol;
    size_t joinedTo;  ///< An earlier namesake that it is known to equal, or itself.
};

size_t firstEqual(std::vector<Namesake>& namesakes, size_t index) {
    while (namesakes[index].joinedTo != index)
        index = namesakes[index].joinedTo = namesakes[namesakes[index].joinedTo].joinedTo;
    return index;
}

Dim renamed(const Dim& symbol, std::string name) {
    return Dim::symbol(std::move(name), symbol.bound(), symbol.lowest());
}

/// Lowers the net with a symbol for each namesake, and merges two as soon as an op joins them.
class JoinFinder {
public:
    JoinFinder(const Graph& graph, std::vector<Namesake>& namesakes, size_t labels, Joins joins)
        : m_graph(graph), m_namesakes(namesakes), m_joins(joins), m_joinsLeft(namesakes.size() - labels) {
        for (size_t i = 0; i < namesakes.size(); ++i) {
            m_positions.emplace(*namesakes[i].symbol.name(), i);
            m_firstWithLabel.emplace(*namesakes[i].label.name(), i);
        }
    }

    void run(const AssumedTypes& types) {
        for (const auto& [input, type] : types) m_lowering.bind(input, m_builder.input(type));
        for (size_t node = 0; node < m_graph.nodes.size() && m_joinsLeft > 0; ++node) visit(NodeId(node));
    }

private:
    void visit(NodeId id) {
        const Node& node = m_graph.nodes[id];
        const std::vector<ValueId> reads = node.reads();
        if (!node.row || !std::ranges::all_of(reads, [&](ValueId value) { return bool(m_lowering.find(value)); }))
            return resumeFromFile(node);
        const size_t first = m_program.instructions.size();
        try {
            for (const ValueId value : reads) update(m_lowering.find(value).slot());
            m_lowering.lower(id);
            for (const Instruction& step : std::span(m_program.instructions).subspan(first)) findJoins(step);
        } catch (const Error&) {
            resumeFromFile(node);  // Shape inference says why.
        }
    }

    void resumeFromFile(const Node& node) {
        for (const ValueId output : node.outputs) {
            if (output == noValue) continue;
            m_lowering.bind(output, {});
            std::optional<TensorType> type = m_graph.values[output].declared;
            if (!type || m_joins == Joins::Forced) continue;
            for (Dim& dim : type->shape) {
                const auto found = m_firstWithLabel.find(dim.name().value_or(""));
                if (found != m_firstWithLabel.end()) dim = m_namesakes[found->second].symbol;
            }
            m_lowering.bind(output, m_builder.input(*type));
        }
    }

    void findJoins(const Instruction& step) {
        const auto shapeOf = [&](size_t input) { return std::span(m_program.type(step.inputs[input]).shape); };
        if (const auto* concat = step.op.as<Concat>()) {
            for (size_t input = 1; input < step.inputs.size(); ++input) {
                for (int axis = 0; axis < std::ssize(shapeOf(0)); ++axis) {
                    if (axis != concat->axis) join(shapeOf(0)[axis], shapeOf(input)[axis]);
                }
            }
        } else if (const auto* product = step.op.as<MatMul>()) {
            join(shapeOf(0).end()[product->transposeA ? -2 : -1], shapeOf(1).end()[product->transposeB ? -1 : -2]);
            joinByBroadcast(shapeOf(0).first(shapeOf(0).size() - 2), shapeOf(1).first(shapeOf(1).size() - 2));
        } else if (step.op.is<Recurrent>()) {
            join(shapeOf(0)[1], shapeOf(2)[0]);
            join(shapeOf(0)[1], shapeOf(3)[0]);
            if (step.op.as<Recurrent>()->cell == Recurrent::Cell::Lstm) join(shapeOf(0)[1], shapeOf(4)[0]);
        } else if (step.op.is<Reshape>()) {
            join(m_program.type(step.inputs[0]).elements(), m_program.type(step.outputs[0]).elements());
        } else if (step.op.is<Expand>()) {
            joinByBroadcast(shapeOf(0), m_program.type(step.outputs[0]).shape);
        } else if (step.op.is<Elementwise>()) {
            for (size_t input = 1; input < step.inputs.size(); ++input) {
                for (size_t other = 0; other < input; ++other) joinByBroadcast(shapeOf(other), shapeOf(input));
            }
        }
    }

    void joinByBroadcast(std::span<const Dim> a, std::span<const Dim> b) {
        for (size_t back = 1; m_joins == Joins::Plausible && back <= std::min(a.size(), b.size()); ++back)
            join(a[a.size() - back], b[b.size() - back]);
    }

    /// Merges the namesakes in two equal sizes, if that is all that the two differ in.
    void join(const Dim& left, const Dim& right) {
        if (left.isConstant() || right.isConstant() || left == right) return;
        const Dim a = current(left), b = current(right);
        if (a == b) return;
        std::map<std::string, std::set<size_t>> byLabel;
        for (const Dim* side : {&a, &b}) {
            for (const std::string& name : side->symbols()) {
                if (const auto found = m_positions.find(name); found != m_positions.end())
                    byLabel[*m_namesakes[found->second].label.name()].insert(found->second);
            }
        }
        std::erase_if(byLabel, [](const auto& entry) { return entry.second.size() < 2; });
        // A size that follows from both, such as their broadcast, does not set one against the other.
        const bool isPlausible = m_joins == Joins::Plausible && !holdsAPair(a, byLabel) && !holdsAPair(b, byLabel);
        if (!isPlausible && !forcesOnePair(a, b, byLabel)) return;
        if (std::ranges::any_of(byLabel, [](const auto& entry) { return entry.second.size() > 2; })) return;
        const auto toLabel = [&](size_t index) { return m_namesakes[index].label; };
        if (withSymbols(a, toLabel) != withSymbols(b, toLabel)) return;
        for (const auto& [label, pair] : byLabel) m_namesakes[*pair.rbegin()].joinedTo = *pair.begin();
        m_joinsLeft -= byLabel.size();
    }

    bool holdsAPair(const Dim& dim, const std::map<std::string, std::set<size_t>>& byLabel) const {
        const std::vector<std::string> names = dim.symbols();
        const auto isHeld = [&](size_t index) {
            return std::ranges::count(names, m_namesakes[index].symbol.name()) > 0;
        };
        return std::ranges::any_of(byLabel,
                                   [&](const auto& entry) { return std::ranges::all_of(entry.second, isHeld); });
    }

    /// p + s = q + s forces p = q. p * s = q * s does not, as s may be 0, and p / 2 = q / 2 does not either.
    bool forcesOnePair(const Dim& a, const Dim& b, const std::map<std::string, std::set<size_t>>& byLabel) const {
        if (byLabel.size() != 1 || byLabel.begin()->second.size() != 2) return false;
        const std::set<size_t>& pair = byLabel.begin()->second;
        const Dim factor = (a - b) / (m_namesakes[*pair.begin()].symbol - m_namesakes[*pair.rbegin()].symbol);
        return factor.isConstant() && factor != 0;
    }

    template <class Replacement>
    Dim withSymbols(const Dim& dim, const Replacement& replacement) const {
        return dim.substituted([&](const std::string& name) {
            const auto found = m_positions.find(name);
            return found == m_positions.end() ? std::nullopt : std::optional(replacement(found->second));
        });
    }

    /// In the symbols that are left after the joins so far.
    Dim current(const Dim& dim) const {
        return withSymbols(dim, [&](size_t index) { return m_namesakes[firstEqual(m_namesakes, index)].symbol; });
    }

    void update(SlotId id) {
        m_joinsLeftAtUpdate.resize(m_program.slots.size(), SIZE_MAX);
        if (std::exchange(m_joinsLeftAtUpdate[id], m_joinsLeft) == m_joinsLeft) return;
        Slot& slot = m_program.slots[id];
        for (Dim& dim : slot.type.shape) dim = current(dim);
        for (Dim& element : slot.contents ? std::span(*slot.contents) : std::span<Dim>()) element = current(element);
    }

    const Graph& m_graph;
    std::vector<Namesake>& m_namesakes;
    Joins m_joins;
    size_t m_joinsLeft;
    std::unordered_map<std::string, size_t> m_positions;  ///< By the name of the namesake's symbol.
    std::unordered_map<std::string, size_t> m_firstWithLabel;
    std::vector<size_t> m_joinsLeftAtUpdate;  ///< By SlotId.
    Program m_program;
    Builder m_builder{m_program, Builder::Mode::Inferring};
    std::unordered_map<const Graph*, std::vector<std::optional<TensorType>>> m_nestedTypes;
    LoweringContext m_context{m_builder, &m_nestedTypes};
    GraphLowering m_lowering{m_context, m_graph};
};

}  // namespace

std::map<std::string, std::string> separateUnjoinedDims(const Graph& graph, std::span<const ValueId> inputs,
                                                        AssumedTypes& types, Joins joins) {
    std::map<std::string, std::vector<Dim*>> byLabel;
    for (const ValueId input : inputs) {
        for (Dim& dim : types.at(input).shape) {
            if (const std::optional<std::string> label = dim.name()) byLabel[*label].push_back(&dim);
        }
    }
    std::vector<Namesake> namesakes;
    size_t sharedLabels = 0;
    for (const auto& [label, dims] : byLabel) {
        if (dims.size() < 2) continue;
        ++sharedLabels;
        // No file gives a name that starts as a fresh symbol does.
        for (Dim* dim : dims)
            namesakes.push_back({dim, *dim, renamed(*dim, fmt::format("?n{}", namesakes.size())), namesakes.size()});
    }
    if (namesakes.empty()) return {};
    for (const Namesake& namesake : namesakes) *namesake.dim = namesake.symbol;
    JoinFinder(graph, namesakes, sharedLabels, joins).run(types);

    std::set<std::string> taken;
    for (const auto& [label, dims] : byLabel) taken.insert(label);
    for (const auto& [input, type] : types) {
        for (const Dim& dim : type.shape) taken.insert(dim.name().value_or(""));
    }
    std::map<std::string, std::string> labels;
    std::map<std::string, int> counts;
    for (Namesake& namesake : namesakes) {
        const Namesake& first = namesakes[firstEqual(namesakes, namesake.joinedTo)];
        const std::string label = *namesake.label.name();
        if (&first != &namesake || ++counts[label] == 1) {
            *namesake.dim = &first == &namesake ? namesake.label : *first.dim;
            continue;
        }
        std::string name = fmt::format("{}_{}", label, counts[label]);
        while (!taken.insert(name).second) name = fmt::format("{}_{}", label, ++counts[label]);
        *namesake.dim = renamed(namesake.label, name);
        labels.emplace(name, label);
    }
    return labels;
}

}  // namespace kerf
