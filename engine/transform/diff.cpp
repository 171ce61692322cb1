#include "engine/transform/diff.h"

#include <cmath>

#include "engine/base/text.h"
#include "engine/runtime/check/deviation.h"
#include "engine/transform/op_matching.h"

namespace kerf {
namespace {

using Kind = OpChange::Kind;
using Lines = std::vector<std::string>;

/// A renamed dynamic dim is no change.
bool sameType(const TensorType* a, const TensorType* b) {
    const auto sameDim = [](const Dim& x, const Dim& y) { return x == y || (!x.isConstant() && !y.isConstant()); };
    return !a || !b ||
           (a->dtype == b->dtype && a->quantization == b->quantization &&
            std::ranges::equal(a->shape, b->shape, sameDim));
}

class Differ {
public:
    Differ(const Shapes& before, const Graph& a, const Shapes& after, const Graph& b, WeightHashes& hashes)
        : m_before(before), m_a(a), m_after(after), m_b(b), m_hashes(hashes), m_matching(matchOps(a, b, hashes)) {}

    NetDiff run(const Progress& progress) const {
        NetDiff diff{m_matching.afterOf, m_matching.beforeOf};
        size_t nextAdded = 0;
        const auto listAdded = [&](size_t end) {
            for (; nextAdded < end; ++nextAdded) {
                if (diff.beforeOf[nextAdded] == noNode)
                    diff.changes.push_back({Kind::Added, noNode, NodeId(nextAdded)});
            }
        };
        for (size_t index = 0; index < m_a.nodes.size(); ++index) {
            if (index % 256 == 0) progress.report("Comparing", double(index) / double(m_a.nodes.size()));
            const NodeId match = diff.afterOf[index];
            if (match == noNode) {
                diff.changes.push_back({Kind::Removed, NodeId(index)});
                continue;
            }
            listAdded(match);
            Lines details = compareOps(m_a.nodes[index], m_b.nodes[match]);
            if (!details.empty()) diff.changes.push_back({Kind::Changed, NodeId(index), match, std::move(details)});
        }
        listAdded(m_b.nodes.size());
        compareBoundary("input", m_a.inputs, m_b.inputs, diff.interface);
        compareBoundary("output", m_a.outputs, m_b.outputs, diff.interface);
        return diff;
    }

private:
    void compareTypes(const std::string& role, ValueId a, ValueId b, Lines& lines) const {
        const TensorType* first = m_before.type(m_a, a);
        const TensorType* second = m_after.type(m_b, b);
        if (!sameType(first, second)) lines.push_back(fmt::format("{}: {} -> {}", role, *first, *second));
    }

    void compareBoundary(std::string_view role, const std::vector<ValueId>& a, const std::vector<ValueId>& b,
                         Lines& lines) const {
        const std::vector<int> positions = pairUp(m_a, a, m_b, b);
        std::vector<bool> isPaired(b.size());
        for (size_t i = 0; i < a.size(); ++i) {
            const std::string subject = fmt::format("{} \"{}\"", role, m_a.values[a[i]].source);
            if (positions[i] < 0) {
                lines.push_back(subject + " is removed");
                continue;
            }
            isPaired[positions[i]] = true;
            compareTypes(subject, a[i], b[positions[i]], lines);
            if (isRewired(a[i], b[positions[i]])) lines.push_back(subject + " comes from another op");
        }
        for (size_t i = 0; i < b.size(); ++i) {
            if (!isPaired[i]) lines.push_back(fmt::format("{} \"{}\" is added", role, m_b.values[b[i]].source));
        }
    }

    void compareWeights(const std::string& role, const WeightPtr& a, const WeightPtr& b, Lines& lines) const {
        if (a->type() != b->type()) return lines.push_back(fmt::format("{}: {} -> {}", role, a->type(), b->type()));
        if (m_hashes.of(a) == m_hashes.of(b)) return;
        const Tensor first = a->load();
        const Tensor second = b->load();
        if (first.size() <= 8) {
            return lines.push_back(fmt::format("{}: [{:.7g}] -> [{:.7g}]", role, fmt::join(first.toDoubles(), ", "),
                                               fmt::join(second.toDoubles(), ", ")));
        }
        int64_t count = 0;
        double largest = 0;
        forEachPair(first, second, [&](int64_t, double x, double y) {
            count += x != y ? 1 : 0;
            largest = std::max(largest, std::abs(x - y));
        });
        lines.push_back(
            fmt::format("{}: {} of {} elements differ, by up to {:.3g}", role, count, first.size(), largest));
    }

    void compareAttribute(const Attribute& a, const Attribute& b, Lines& lines) const {
        if (a.as<WeightPtr>() && b.as<WeightPtr>())
            return compareWeights(a.name, *a.as<WeightPtr>(), *b.as<WeightPtr>(), lines);
        if (!a.as<GraphPtr>() || !b.as<GraphPtr>()) {
            if (a.data != b.data) lines.push_back(fmt::format("{}: {} -> {}", a.name, a, b));
            return;
        }
        const Graph& first = **a.as<GraphPtr>();
        const Graph& second = **b.as<GraphPtr>();
        const NetDiff nested = Differ(m_before, first, m_after, second, m_hashes).run({});
        for (const OpChange& change : nested.changes) {
            const std::string op =
                change.kind == Kind::Added ? second.describe(change.after) : first.describe(change.before);
            if (change.details.empty()) lines.push_back(fmt::format("{}: {} is {}", a.name, op, change.kind));
            for (const std::string& detail : change.details)
                lines.push_back(fmt::format("{}: {}: {}", a.name, op, detail));
        }
        for (const std::string& line : nested.interface) lines.push_back(a.name + ": " + line);
    }

    /// Whether `a` and `b` come from different places. Not if an added or removed op makes one, which is reported
    /// already.
    bool isRewired(ValueId a, ValueId b) const {
        const NodeId first = m_a.values[a].producer;
        const NodeId second = m_b.values[b].producer;
        if ((first != noNode && m_matching.afterOf[first] == noNode) ||
            (second != noNode && m_matching.beforeOf[second] == noNode))
            return false;
        if (first == noNode || second == noNode) {
            const auto input = m_matching.inputs.find(a);
            return first != second || (input != m_matching.inputs.end() && input->second != b);
        }
        const auto indexOf = [](const Node& node, ValueId value) {
            return std::ranges::find(node.outputs, value) - node.outputs.begin();
        };
        return m_matching.afterOf[first] != second || indexOf(m_a.nodes[first], a) != indexOf(m_b.nodes[second], b);
    }

    void compareInputs(const std::string& role, ValueId a, ValueId b, Lines& lines) const {
        if (a == noValue || b == noValue) {
            if (a != b) lines.push_back(role + (a == noValue ? " is added" : " is removed"));
            return;
        }
        const Value& first = m_a.values[a];
        const Value& second = m_b.values[b];
        if (first.weight && second.weight)
            return compareWeights(fmt::format("weight \"{}\"", first.name), first.weight, second.weight, lines);
        if (isRewired(a, b)) lines.push_back(fmt::format("{}: \"{}\" -> \"{}\"", role, first.name, second.name));
    }

    Lines compareOps(const Node& a, const Node& b) const {
        Lines lines;
        for (const Attribute& attribute : a.attributes) {
            const Attribute* other = b.attribute(attribute.name);
            other ? compareAttribute(attribute, *other, lines)
                  : lines.push_back(fmt::format("{}: {} -> (none)", attribute.name, attribute));
        }
        for (const Attribute& attribute : b.attributes) {
            if (!a.attribute(attribute.name))
                lines.push_back(fmt::format("{}: (none) -> {}", attribute.name, attribute));
        }
        const auto at = [](const std::vector<ValueId>& values, size_t i) {
            return i < values.size() ? values[i] : noValue;
        };
        for (size_t i = 0; i < std::max(a.inputs.size(), b.inputs.size()); ++i)
            compareInputs(fmt::format("input {}", i), at(a.inputs, i), at(b.inputs, i), lines);
        const std::vector<int> captures = pairUp(m_a, a.captures, m_b, b.captures);
        for (size_t i = 0; i < captures.size(); ++i) {
            if (captures[i] >= 0) compareInputs("a captured tensor", a.captures[i], b.captures[captures[i]], lines);
        }
        if (a.outputs.size() != b.outputs.size())
            lines.push_back(fmt::format("outputs: {} -> {}", a.outputs.size(), b.outputs.size()));
        for (size_t i = 0; i < std::min(a.outputs.size(), b.outputs.size()); ++i) {
            if (a.outputs[i] != noValue && b.outputs[i] != noValue)
                compareTypes(i == 0 ? "shape" : fmt::format("shape {}", i), a.outputs[i], b.outputs[i], lines);
        }
        return lines;
    }

    const Shapes& m_before;
    const Graph& m_a;
    const Shapes& m_after;
    const Graph& m_b;
    WeightHashes& m_hashes;
    OpMatching m_matching;
};

}  // namespace

std::string_view toString(OpChange::Kind kind) {
    return kind == Kind::Added ? "added" : kind == Kind::Removed ? "removed" : "changed";
}

NetDiff diffNets(const Shapes& before, const Shapes& after, const Progress& progress) {
    progress.report("Matching ops");
    WeightHashes hashes;
    return Differ(before, *before.graph, after, *after.graph, hashes).run(progress);
}

ShapeHints hintsFor(const Graph& graph, const Graph& other, const ShapeHints& hints) {
    ShapeHints own = hints;
    for (size_t i = 0; i < other.inputs.size(); ++i) {
        const std::string& name = other.values[other.inputs[i]].source;
        if (!hints.contains(name) || graph.findValue(name) != noValue) continue;
        own.erase(name);
        if (i < graph.inputs.size()) own.emplace(graph.values[graph.inputs[i]].source, hints.at(name));
    }
    return own;
}

}  // namespace kerf
