#include "engine/partition/plan/plan.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "engine/base/limits.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

/// 64-bit FNV-1a, which is the same on every machine and in every version.
class Fingerprint {
public:
    uint64_t value() const { return m_hash; }

    void add(const Graph& graph) {
        const auto addValues = [&](const std::vector<ValueId>& values) {
            add(std::to_string(values.size()));
            for (const ValueId id : values) {
                add(id == noValue ? "" : graph.values[id].source);
                if (id != noValue && graph.values[id].weight) add(toString(graph.values[id].weight->type()));
            }
        };
        addValues(graph.inputs);
        for (const Node& node : graph.nodes) {
            add(node.domain);
            add(node.type);
            addValues(node.inputs);
            addValues(node.outputs);
            for (const Attribute& attribute : node.attributes) {
                add(attribute.name);
                std::visit([&](const auto& data) { addData(data); }, attribute.data);
            }
        }
        addValues(graph.outputs);
    }

private:
    void add(std::string_view text) {
        constexpr uint64_t prime = 0x100000001b3;
        for (const unsigned char byte : text) m_hash = (m_hash ^ byte) * prime;
        m_hash *= prime;  // As for a zero byte, which marks the end.
    }

    void addData(std::monostate /*unread*/) {}
    void addData(const WeightPtr& weight) { add(toString(weight->type())); }
    void addData(const GraphPtr& graph) { add(*graph); }
    template <class T>
    void addData(const std::vector<T>& items) {
        for (const T& item : items) addData(item);
    }
    void addData(const auto& item) { add(fmt::to_string(item)); }

    uint64_t m_hash = 0xcbf29ce484222325;
};

}  // namespace

OpRef refTo(const Graph& graph, NodeId node) {
    const Node& op = graph.nodes[node];
    const auto output = std::ranges::find_if(op.outputs, [](ValueId value) { return value != noValue; });
    return {output == op.outputs.end() ? fmt::format("#{}", int(node)) : graph.values[*output].name, op.type};
}

Target Plan::targetNamed(const std::string& name) const {
    if (target.name == name) return target;
    if (const auto other = std::ranges::find(otherTargets, name, &Target::name); other != otherTargets.end())
        return *other;
    std::optional<Target> builtIn = builtInTarget(name);
    require(builtIn.has_value(), "the plan has no target named \"{}\"", name);
    return std::move(*builtIn);
}

void Plan::addTarget(const Target& other) {
    if (other.name == target.name) return;
    std::erase_if(otherTargets, [&](const Target& known) { return known.name == other.name; });
    if (builtInTarget(other.name) != other) otherTargets.push_back(other);
}

void Plan::setTarget(const Target& next) {
    const Target old = std::exchange(target, next);
    std::erase_if(otherTargets, [&](const Target& known) { return known.name == target.name; });
    if (old.name == target.name) return;
    tuned.clear();
    if (std::ranges::any_of(pins, [&](const auto& pin) { return pin.second == old.name; })) addTarget(old);
}

std::set<int> parsePositions(std::string_view text) {
    std::vector<std::pair<int, int>> ranges;
    for (const std::string& range : splitList(text, ',')) {
        const size_t dash = range.find('-');
        const std::optional<int64_t> first = parseInteger(range.substr(0, dash));
        const std::optional<int64_t> last = dash == std::string::npos ? first : parseInteger(range.substr(dash + 1));
        require(first && last && *first <= *last, "\"{}\" is neither a position nor a range such as 0-3", range);
        require(*last < limits::ops, "position {} is past the end of any net", *last);
        ranges.emplace_back(*first, *last);
    }
    // In order, so that ranges which overlap cost no more than one.
    std::ranges::sort(ranges);
    std::set<int> positions;
    int next = 0;
    for (const auto& [first, last] : ranges) {
        for (next = std::max(next, first); next <= last; ++next) positions.insert(positions.end(), next);
    }
    return positions;
}

std::string positionsText(const std::set<int>& positions) {
    std::vector<std::string> ranges;
    for (auto next = positions.begin(); next != positions.end();) {
        const int first = *next;
        int last = first;
        for (++next; next != positions.end() && *next == last + 1; ++next) ++last;
        ranges.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
    }
    return fmt::to_string(fmt::join(ranges, ","));
}

std::string fingerprintOf(const Graph& graph) {
    Fingerprint fingerprint;
    fingerprint.add(graph);
    return fmt::format("{:016x}", fingerprint.value());
}

bool bindPlan(Plan& plan, const Model& model) {
    if (!model.files.empty()) plan.net = std::filesystem::absolute(model.files[0]).lexically_normal();
    const std::string before = std::exchange(plan.fingerprint, fingerprintOf(*model.graph));
    return !before.empty() && before != plan.fingerprint;
}

std::vector<std::string> dropUnmatched(Plan& plan, const Graph& graph) {
    std::vector<std::string> dropped;
    const auto dropIf = [&](bool unmatched, const std::string& what) {
        if (unmatched) dropped.push_back(what);
        return unmatched;
    };

    std::set<OpRef> ops;
    for (int op = 0; op < graph.nodes.size() && !(plan.pins.empty() && plan.tuned.empty()); ++op)
        ops.insert(refTo(graph, NodeId(op)));
    std::erase_if(plan.pins, [&](const auto& pin) {
        return dropIf(!ops.contains(pin.first), fmt::format("the pin of {} \"{}\" to {}: the net has no such op",
                                                            pin.first.type, pin.first.output, pin.second));
    });
    const size_t untuned = std::erase_if(plan.tuned, [&](const auto& pin) { return !ops.contains(pin.first); });
    dropIf(untuned > 0, fmt::format("the tuned places of {} that the net lacks", counted(untuned, "op")));

    std::unordered_set<std::string_view> made;
    for (const Value& value : plan.cutEdges.empty() ? std::span<const Value>() : graph.values) {
        if (value.producer != noNode) made.insert(value.name);
    }
    std::erase_if(plan.cutEdges, [&](const std::string& name) {
        return dropIf(!made.contains(name), fmt::format("the cut at \"{}\": no op makes such a tensor", name));
    });

    // A hint may also name a weight, since init nets often fill a real input.
    std::unordered_set<std::string_view> given;
    for (const Value& value : graph.values) {
        if (value.producer == noNode) given.insert({value.name, value.source});
    }
    std::erase_if(plan.shapes, [&](const auto& hint) {
        return dropIf(!given.contains(hint.first),
                      fmt::format("the shape of \"{}\": the net has no such input", hint.first));
    });
    std::erase_if(plan.broadcastInputs, [&](const std::string& name) {
        return dropIf(!given.contains(name), fmt::format("the broadcast of \"{}\": the net has no such input", name));
    });

    const auto past = plan.blockedPositions.lower_bound(int(graph.nodes.size()));
    dropIf(past != plan.blockedPositions.end(),
           fmt::format("the blocked positions {}: the net has {}", positionsText({past, plan.blockedPositions.end()}),
                       counted(graph.nodes.size(), "op")));
    plan.blockedPositions.erase(past, plan.blockedPositions.end());
    return dropped;
}

}  // namespace kerf
