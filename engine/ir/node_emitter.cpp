#include "engine/ir/node_emitter.h"

#include "engine/ir/lowering/node_reader.h"

namespace kerf {
namespace {

std::optional<Ints> reshapeArgument(const Shape& from, const Shape& to, std::optional<size_t> rest) {
    Ints dims;
    bool mayBeEmpty = false;
    for (size_t axis = 0; axis < to.size(); ++axis) {
        if (to[axis] == 0) return std::nullopt;
        const bool isCopied = axis < from.size() && from[axis] == to[axis];
        dims.push_back(to[axis].isConstant() ? to[axis].value() : isCopied ? 0 : -1);
        mayBeEmpty = mayBeEmpty || (dims.back() == 0 && to[axis].lowest().value_or(0) < 1);
    }
    // Beside a dim of 0, nothing tells what the rest is.
    if (rest && dims[*rest] == -1) mayBeEmpty = false;
    return std::ranges::count(dims, -1) > (mayBeEmpty ? 0 : 1) ? std::nullopt : std::optional(dims);
}

/// The axes without which `longer` is `shorter`. As both have the same elements, those are dims of 1, unless both
/// are empty.
std::optional<Ints> extraAxes(const Shape& longer, const Shape& shorter) {
    Ints axes;
    size_t next = 0;
    const bool mayBeEmpty = product(shorter).lowest().value_or(0) < 1;
    for (size_t axis = 0; axis < longer.size(); ++axis) {
        if (next < shorter.size() && longer[axis] == shorter[next]) {
            ++next;
        } else if (mayBeEmpty ? longer[axis] == 1 : mayEqual(longer[axis], 1)) {
            axes.push_back(int64_t(axis));
        } else {
            return std::nullopt;
        }
    }
    return next == shorter.size() && !axes.empty() ? std::optional(axes) : std::nullopt;
}

/// A position as a number, which is negative if it counts from the end.
std::optional<int64_t> fixedPosition(const Dim& position, const Dim& size) {
    if (position.isConstant()) return position.value();
    const Dim offset = position - size;
    return offset.isConstant() && offset.value() < 0 ? std::optional(offset.value()) : std::nullopt;
}

}  // namespace

void putAttribute(Node& node, const std::string& name, Attribute::Data data) {
    const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
    (found == node.attributes.end() ? node.attributes.emplace_back() : *found) = {name, std::move(data)};
}

void eraseAttributes(Node& node, std::initializer_list<std::string_view> names) {
    std::erase_if(node.attributes,
                  [&](const Attribute& attribute) { return std::ranges::count(names, attribute.name) > 0; });
}

void NodeEmitter::flip(Node& node, const std::string& flag) {
    putAttribute(node, flag, int64_t{AttributeReader(node).flag(flag) ? 0 : 1});
}

ValueId NodeEmitter::weight(WeightPtr weight, std::string name) {
    return m_graph.addValue({.name = std::move(name), .weight = std::move(weight)});
}

ValueId NodeEmitter::constant(const Tensor& tensor, std::string name) {
    return weight(std::make_shared<Weight>(tensor), std::move(name));
}

NodeEmitter::Values NodeEmitter::addAll(Node node, int outputCount) {
    if (!node.row) bind(node);
    node.outputs.clear();
    for (int i = 0; i < outputCount; ++i) node.outputs.push_back(m_graph.addValue({}));
    return m_graph.nodes[m_graph.addNode(std::move(node))].outputs;
}

ValueId NodeEmitter::add(std::string type, Values inputs, Attributes attributes) {
    return repeat({.type = std::move(type), .attributes = std::move(attributes)}, std::move(inputs));
}

ValueId NodeEmitter::repeat(Node node, Values inputs) {
    if (!inputs.empty() && inputs[0] == noValue) return noValue;
    node.inputs = std::move(inputs);
    while (!node.inputs.empty() && node.inputs.back() == noValue) node.inputs.pop_back();
    return addAll(std::move(node), 1)[0];
}

ValueId NodeEmitter::reshape(ValueId x, const Shape& from, const Shape& to, std::optional<size_t> rest) {
    if (from == to) return x;
    // Not every format can reshape to a scalar.
    if (const std::optional<Ints> dims = reshapeArgument(from, to, rest); dims && !dims->empty())
        return reshapeTo(x, *dims);
    if (const std::optional<Ints> axes = extraAxes(from, to)) return squeeze(x, *axes, false);
    const std::optional<Ints> axes = extraAxes(to, from);
    const auto isOne = [&](int64_t axis) { return to[axis] == 1; };
    return axes && std::ranges::all_of(*axes, isOne) ? squeeze(x, *axes, true) : noValue;
}

ValueId NodeEmitter::slice(ValueId x, const Shape& from, const Slice& op) {
    std::vector<Range> ranges;
    for (size_t axis = 0; axis < from.size(); ++axis) {
        const int64_t step = op.steps[axis];
        if (step == 1 && op.sizes[axis] == from[axis]) continue;
        const Dim last = op.starts[axis] + (op.sizes[axis] - 1) * step + 1;
        const std::optional<int64_t> start = fixedPosition(op.starts[axis], from[axis]);
        const std::optional<int64_t> end = last == from[axis] ? std::nullopt : fixedPosition(last, from[axis]);
        if (step < 1 || op.sizes[axis] == 0 || !start || (!end && last != from[axis])) return noValue;
        ranges.push_back({int64_t(axis), *start, end, step});
    }
    return ranges.empty() ? x : sliceRanges(x, int(from.size()), ranges);
}

ValueId NodeEmitter::arithmetic(Fn fn, ValueId a, ValueId b) {
    return broadcasts() && b != noValue ? add(std::string(toString(fn)), {a, b}) : noValue;
}

}  // namespace kerf
