#include "engine/layout/geometry/cards.h"

#include <algorithm>
#include <map>

#include "engine/base/text.h"
#include "engine/ir/graph/stored_tensor.h"
#include "engine/layout/geometry/text_metrics.h"

namespace kerf::layout {
namespace {

constexpr int maxRows = 6;
constexpr int maxShownElements = 6;
constexpr double widestTitle = 220;
constexpr double widestLabel = 320;
constexpr double widestText = 170;
constexpr double narrowestCard = 80;
constexpr double columnGap = 12;

/// Widths come in steps, so that similar cards line up and equal bands are laid out once.
double stepped(double width) { return std::ceil(width / 8) * 8; }

void fitToText(Card& card) {
    double width = textWidth(card.title, titleFont) + (card.role == Card::Role::Fold ? foldSignWidth : 0);
    if (!card.detail.empty()) width += columnGap + textWidth(card.detail, smallFont);
    for (const Row& row : card.rows) {
        const double gap = row.text.empty() ? 0 : columnGap;
        width = std::max(width, textWidth(row.label, smallFont) + gap + textWidth(row.text, smallFont));
    }
    const double body = card.rows.empty() ? 0 : rowHeight * card.rows.size() + 2 * rowMargin;
    card.rect = Rect::sized({}, stepped(std::max(width + 2 * cardPadding, narrowestCard)), headerHeight + body);
}

template <class Item>
std::string joined(const std::vector<Item>& items, std::string_view separator) {
    return fmt::format("{}", fmt::join(items, separator));
}

/// The first of these attributes that the op has, as a list.
Ints intsOf(const Node& node, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
        const Attribute* attribute = node.attribute(name);
        if (!attribute) continue;
        if (const auto* list = attribute->as<Ints>()) return *list;
        if (const auto* single = attribute->as<int64_t>()) return {*single};
    }
    return {};
}

/// The few attributes that tell one op of a type from the next.
std::string detailOf(const Node& node) {
    if (const Ints kernel = intsOf(node, {"kernel_shape", "kernels", "kernel"}); !kernel.empty()) {
        if (kernel.front() == 0) return {};
        std::string text = joined(node.attribute("kernel") ? Ints(2, kernel.front()) : kernel, "×");
        Ints strides = intsOf(node, {"strides", "stride"});
        if (std::ranges::adjacent_find(strides, std::not_equal_to()) == strides.end()) strides.resize(!strides.empty());
        if (text.find("×") == std::string::npos) text.insert(0, "k");
        if (!strides.empty() && strides != Ints{1}) text += " /" + joined(strides, ",");
        const Ints group = intsOf(node, {"group"});
        return group.empty() || group.front() == 1 ? text : fmt::format("{} g{}", text, group.front());
    }
    if (const Ints order = intsOf(node, {"perm"}); !order.empty()) return joined(order, ",");
    if (const Ints axes = intsOf(node, {"axis", "axes"}); !axes.empty()) {
        return (axes.size() == 1 ? "axis " : "axes ") + joined(axes, ",");
    }
    return {};
}

/// The elements of a small constant, which are shown instead of its shape. Empty for anything else.
std::string elementsText(const Weight& weight) {
    const TensorType& type = weight.type();
    const int64_t count = type.elements().value();
    if (type.rank() > 1 || elementSize(type.dtype) == 0 || count > (isFloat(type.dtype) ? 1 : maxShownElements))
        return {};
    try {
        const Tensor tensor = weight.load();
        std::vector<std::string> elements;
        for (const double element : tensor.toDoubles()) {
            // Slices run to the largest integer to mean "the end".
            const bool isLimit = !isFloat(type.dtype) && std::abs(element) >= 0x1p63;
            elements.push_back(isLimit ? (element > 0 ? "max" : "min")
                                       : fmt::format("{:.{}g}", element, isFloat(type.dtype) ? 4 : 15));
        }
        const std::string text = joined(elements, ", ");
        return type.rank() == 0 ? "= " + text : "= [" + text + "]";
    } catch (const Error&) {
        return {};  // The shape is shown instead. The inspector says why the values cannot be read.
    }
}

std::string parameterText(const ShownNet& net, ValueId value) {
    const WeightPtr weight = storedTensorOf(net.graph(), value);
    std::string text = weight ? elementsText(*weight) : "";
    const TensorType* type = weight ? &weight->type() : net.type(value);
    if (text.empty()) text = type ? shapeLabel(*type) : net.graph().values[value].source;
    return elided(text, smallFont, widestText);
}

/// The input's name in the op's signature. Otherwise the tensor's name, or for a small constant its position.
std::string parameterName(const Graph& graph, const Node& node, int input, bool showsElements) {
    const auto nameAt = [&](int index) { return node.row ? inputName(*node.row, index) : ""; };
    if (!nameAt(input).empty() && nameAt(input) != nameAt(input + 1)) return std::string(nameAt(input));
    return showsElements ? fmt::format("#{}", input)
                         : elided(graph.values[node.inputs[input]].source, smallFont, 90, 0);
}

void addParameterRows(const ShownNet& net, const Node& node, std::vector<Row>& rows) {
    for (int i = 0; i < node.inputs.size(); ++i) {
        const ValueId value = node.inputs[i];
        if (value == noValue || !net.isParameter(value)) continue;
        if (rows.size() == maxRows) {
            const auto isParameter = [&](ValueId other) { return other != noValue && net.isParameter(other); };
            rows.push_back(
                {fmt::format("and {} more", std::count_if(&node.inputs[i], &node.inputs.back() + 1, isParameter))});
            return;
        }
        std::string text = parameterText(net, value);
        std::string name = parameterName(net.graph(), node, i, text.starts_with('='));
        // The four vectors of a batch norm take one line.
        Row* last = rows.empty() || rows.back().values.empty() ? nullptr : &rows.back();
        if (last && last->text == text && textWidth(last->label + name, smallFont) < widestText) {
            last->label += ' ' + name;
            last->values.push_back(value);
        } else {
            rows.push_back({std::move(name), std::move(text), {value}});
        }
    }
}

/// Each name keeps both its ends, since exporters number their dims at the end, and the arithmetic around it stays.
std::string dimLabel(const Dim& dim, double roomForName) {
    std::vector<std::string> names = dim.symbols();
    // The numbers of symbols such as ?1 would read as sizes.
    if (std::ranges::any_of(names, Symbols::isFresh)) return "?";
    std::string text = toString(dim);
    // Longest first, as one name may be part of another.
    std::ranges::stable_sort(names, std::greater(), &std::string::size);
    for (const std::string& name : names) {
        const std::string brief = elided(name, smallFont, roomForName, 0.5);
        for (size_t at = text.find(name); brief != name && at != text.npos; at = text.find(name, at + brief.size()))
            text.replace(at, name.size(), brief);
    }
    return dim.isConstant() ? text : elided(text, smallFont, 2 * roomForName, 0.5);
}

}  // namespace

std::string shapeLabel(const TensorType& type) {
    // Names share the room that there is, and numbers are never cut.
    const auto names = std::ranges::count(type.shape, false, &Dim::isConstant);
    const double room = std::max(170.0 / double(std::max<ptrdiff_t>(names, 1)), 40.0);
    std::vector<std::string> sizes;
    for (const Dim& dim : type.shape) {
        const std::string size = dimLabel(dim, room);
        const bool needsBrackets = type.rank() > 1 && size.find_first_of("+-/", 1) != std::string::npos;
        sizes.push_back(needsBrackets ? '(' + size + ')' : size);
    }
    if (type.dtype == DType::Float32) return sizes.empty() ? "scalar" : joined(sizes, "×");
    return std::string(toString(type.dtype)) + (sizes.empty() ? "" : '[' + joined(sizes, "×") + ']');
}

std::string wireLabel(const ShownNet& net, ValueId value) {
    if (const TensorType* type = net.type(value)) return elided(shapeLabel(*type), smallFont, widestLabel);
    return net.hasShapes() ? "?" : "";
}

Card opCard(const ShownNet& net, NodeId id, bool withName) {
    const Node& node = net.graph().nodes[id];
    Card card{.kind = node.row ? node.row->kind : OpKind::Unknown,
              .node = id,
              .title = elided(node.type, titleFont, widestTitle),
              .detail = elided(detailOf(node), smallFont, widestText / 2)};
    if (withName) card.rows.push_back({elided(net.graph().label(id), smallFont, widestTitle)});
    addParameterRows(net, node, card.rows);
    for (int i = 0; i < node.attributes.size(); ++i) {
        const auto* nested = node.attributes[i].as<GraphPtr>();
        if (!nested || !*nested) continue;
        card.rows.push_back({elided(node.attributes[i].name, smallFont, widestText),
                             counted(int64_t((*nested)->nodes.size()), "op") + " ›",
                             {},
                             i});
    }
    fitToText(card);
    return card;
}

Card foldCard(const ShownNet& net, const Outline& outline, int index, std::span<const int> nodes) {
    const Fold& fold = outline.folds[index];
    Card card{.role = Card::Role::Fold,
              .node = NodeId(nodes.front()),
              .fold = index,
              .title = elided(fold.label, titleFont, widestTitle),
              .detail = counted(fold.ops, "op")};
    if (fold.repeats > 1) card.title += fmt::format("  ×{}", fold.repeats);

    // Ops such as Conv and MatMul describe a block best, however many small ops it has.
    std::map<std::pair<bool, std::string_view>, int> counts;
    for (const int id : nodes) {
        const Node& node = net.graph().nodes[id];
        ++counts[{!node.row || node.row->kind != OpKind::Layer, node.type}];
    }
    std::vector<std::pair<std::pair<bool, std::string_view>, int>> types(counts.begin(), counts.end());
    std::ranges::stable_sort(types, {}, [](const auto& type) { return std::pair(type.first.first, -type.second); });
    const bool titleSaysAll = types.size() == 1 && fold.label == types.front().first.second;
    if (titleSaysAll && fold.ops == fold.repeats) card.detail.clear();
    types.resize(titleSaysAll ? 0 : std::min<size_t>(types.size(), 3));
    for (const auto& [type, count] : types) {
        card.rows.push_back({elided(type.second, smallFont, widestText), std::to_string(count)});
    }
    fitToText(card);
    return card;
}

Card valueCard(Card::Role role, ValueId value, std::string_view title) {
    Card card{.role = role, .value = value, .title = elided(title, nameFont, widestTitle)};
    card.rect = Rect::sized({}, stepped(std::max(textWidth(card.title, nameFont) + 3 * cardPadding, 48.0)), 24);
    return card;
}

Card connectorCard(const ShownNet& net, Card::Role role, int host, std::vector<ValueId> values) {
    Card card{.role = role, .host = host};
    if (values.size() == 1) {
        card.value = values[0];
        card.title = elided(net.graph().values[card.value].name, smallFont, 130);
    } else {
        card.title = counted(int64_t(values.size()), "value");
        card.bundled = std::move(values);
    }
    card.rect = Rect::sized({}, stepped(textWidth(card.title, smallFont) + 3 * cardPadding), 18);
    return card;
}

Rect rowRect(const Card& card, int row) {
    return Rect::sized({card.rect.left, card.rect.top + headerHeight + rowMargin + row * rowHeight}, card.rect.width(),
                       rowHeight);
}

}  // namespace kerf::layout
