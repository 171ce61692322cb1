#include "widgets/inspector/pages.h"

#include <QFontMetrics>

#include "engine/api/inspect.h"
#include "engine/api/optimize.h"
#include "engine/base/text.h"
#include "engine/ir/dialect.h"
#include "engine/ir/graph/weights.h"
#include "engine/transform/parameters.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"
#include "widgets/document/runs.h"
#include "widgets/inspector/page.h"

namespace kerf {
namespace {

/// Names and values of any length come from files.
QString clipped(std::string_view text, int longest = 400) {
    const QString whole = shown(text);
    return whole.size() > longest ? whole.left(longest) + "…" : whole;
}

template <class Items, class Describe>
Html listOf(const Items& items, const Html& separator, const Describe& describe) {
    constexpr size_t most = 12;
    Html list;
    for (size_t i = 0; i < std::min(items.size(), most); ++i) list += (i ? separator : Html()) + describe(items[i]);
    if (items.size() > most) list += separator + Html::muted(QString("and %1 more").arg(items.size() - most));
    return list;
}

Html kindSwatch(const Node& node) {
    return Html::swatch(GraphView::colorOf(node.row ? node.row->kind : OpKind::Unknown, currentTheme()));
}

class PageWriter {
public:
    PageWriter(const Document& document, const Readers& readers)
        : m_document(document),
          m_now(document.now()),
          m_selection(document.selection()),
          m_graph(m_selection.nested ? *m_selection.nested : m_now.graph()),
          m_readers(readers),
          m_run(document.profile()) {}

    QString write() {
        if (m_selection.value != noValue) {
            writeValue(m_selection.value);
        } else if (m_selection.nested) {
            m_selection.nestedOp == noNode ? writeNestedNet() : writeOp(m_selection.nestedOp);
        } else if (m_selection.groups.size() == 1) {
            writeGroup(m_selection.groups[0]);
        } else if (m_selection.ops.size() == 1) {
            writeOp(m_selection.ops[0]);
        } else {
            m_selection.ops.empty() ? writeModel() : writeOps();
        }
        return m_page.finish();
    }

private:
    bool isTopLevel() const { return !m_selection.nested; }
    const TensorType* typeOf(ValueId value) const { return m_now.shapes().type(m_graph, value); }

    Html opLink(NodeId node) const { return Html::link(QString("op:%1").arg(node), clipped(m_graph.nodes[node].type)); }
    Html namedOpLink(NodeId node) const { return opLink(node) + Html::muted(" " + clipped(m_graph.label(node))); }
    Html valueLink(ValueId value) const {
        return Html::link(QString("value:%1").arg(value), clipped(m_graph.values[value].name));
    }
    Html groupLink(int group) const {
        return Html::swatch(GraphView::colorOfGroup(*m_now.cut, group, currentTheme())) +
               Html::link(QString("group:%1").arg(group),
                          QString("%1 on %2").arg(group).arg(shown(m_now.cut->groups[group].device)));
    }
    Html typeText(ValueId value) const {
        const TensorType* type = typeOf(value);
        if (!type && m_graph.values[value].weight) type = &m_graph.values[value].weight->type();
        return type ? Html(clipped(toString(*type))) : Html::colored(themeColors().warning, "unknown shape");
    }

    bool isLong(ValueId value) const {
        constexpr size_t fitsOnALine = 38;
        return m_graph.values[value].name.size() + (typeOf(value) ? toString(*typeOf(value)).size() : 14) > fitsOnALine;
    }

    void writeValues(const QString& heading, const std::vector<ValueId>& values) {
        m_page.section(heading);
        for (const ValueId value : values) {
            if (m_page.skipIfFull()) continue;
            isLong(value) ? m_page.wideRow(valueLink(value), typeText(value))
                          : m_page.figures(valueLink(value), {typeText(value)});
        }
    }

    void writeAssumedSizes(const Estimate& figure) {
        if (figure.isAssumed)
            m_page.row("Sizes", Html::muted(clipped(describeAssumedSizes(m_now.shapes().assumedSizes))));
    }

    void writeCost(const std::vector<NodeId>& ops) {
        Cost cost;
        Milliseconds time{};
        for (const NodeId node : ops) {
            cost += m_now.shapes().cost(m_graph, node);
            if (m_run && isTopLevel()) time += m_run->profile.ops[node].time;
        }
        m_page.row("FLOPs", amountText(cost.flops));
        m_page.row("Bytes moved", bytesText(cost.bytes));
        writeAssumedSizes(cost.flops + cost.bytes);
        if (m_run && isTopLevel())
            m_page.row(ops.size() == 1 ? "Measured" : "Sum of op times",
                       timeText(time) + Html::muted(ops.size() == 1 && !m_run->profile.ops[ops[0]].device.empty()
                                                        ? " on " + shown(m_run->profile.ops[ops[0]].device)
                                                        : ""));
    }

    void writeTotalsByType(const std::vector<NodeId>& ops) {
        const std::vector<TypeTotals> rows = totalsByType(m_now.shapes(), m_graph, ops);
        if (rows.empty()) return;
        m_page.section("By op type");
        m_page.figures({}, {Html::muted("Ops"), Html::muted("FLOPs")});
        for (const TypeTotals& row : rows) {
            const Node& node = m_graph.nodes[row.first];
            m_page.figures(kindSwatch(node) + Html::link(QString("type:%1").arg(row.first), clipped(node.type, 22)),
                           {QString::number(row.ops), amountText(row.cost.flops)});
        }
    }

    void writeModel() {
        const Model& model = m_now.model;
        m_page.title(m_document.name(),
                     shown(model.dialect->name()) + " net of " + countText(std::ssize(m_graph.nodes), "op"));
        std::vector<NodeId> all;
        for (int node = 0; node < std::ssize(m_graph.nodes); ++node) all.push_back(NodeId(node));
        m_page.row("Parameters", amountText({parameterCountOf(m_graph)}) +
                                     Html::muted(" in " + bytesText({double(weightBytesOf(m_graph))})));
        writeCost(all);

        std::vector<ValueId> inputs = m_graph.inputs;
        std::erase_if(inputs, [this](ValueId value) { return bool(m_graph.values[value].weight); });
        writeValues("Inputs", inputs);
        writeValues("Outputs", m_graph.outputs);
        writeTotalsByType(all);

        m_page.section("Model");
        m_page.row("Graph", clipped(m_graph.name));
        for (const auto& [name, text] : model.properties) m_page.row(clipped(name), clipped(text));
        m_page.row("Files", listOf(model.files, Html::lineBreak(),
                                   [](const Path& file) { return Html(toQString(file.filename())); }));
        m_page.section("Metadata");
        for (const Attribute& argument : model.arguments)
            m_page.row(clipped(argument.name), clipped(toString(argument)));
    }

    void writeNestedNet() {
        m_page.title(m_graph.name.empty() ? "Nested net" : clipped(m_graph.name),
                     countText(std::ssize(m_graph.nodes), "op"));
        writeValues("Inputs", m_graph.inputs);
        writeValues("Captured", m_graph.captures);
        writeValues("Outputs", m_graph.outputs);
    }

    void writeOps() {
        std::vector<int> groups;
        for (const NodeId node : m_selection.ops) groups.push_back(m_now.cut->groupOf[node]);
        std::ranges::sort(groups);
        groups.erase(std::unique(groups.begin(), groups.end()), groups.end());
        m_page.title(countText(std::ssize(m_selection.ops), "op"), "Right-click them to pin, block or merge.");
        m_page.row("Groups", listOf(groups, Html::lineBreak(), [this](int group) { return groupLink(group); }));
        writeCost(m_selection.ops);
        writeTotalsByType(m_selection.ops);
    }

    void writeGroup(int id) {
        const TransformSubgraph& group = m_now.cut->groups[id];
        const GroupSummary& summary = m_now.summary.groups[id];
        m_page.title(
            Html::swatch(GraphView::colorOfGroup(*m_now.cut, id, currentTheme())) + QString("Group %1").arg(id),
            countText(std::ssize(group.nodes), "op") + " on " + shown(group.device));
        m_page.row("Offloaded", group.needed ? "yes" : "no");
        m_page.row("Device type", shown(toString(group.device_type)));
        writeCost(group.nodes);
        m_page.row("Estimate", timeEstimateText(summary.timeEstimate()));
        m_page.row("Memory", bytesText(summary.memoryBytes) +
                                 Html::muted(", " + bytesText(summary.weightBytes) + " of it weights"));
        const auto valuesOf = [](const std::map<std::string, ValueId>& refs) {
            std::vector<ValueId> values;
            for (const auto& entry : refs) values.push_back(entry.second);
            return values;
        };
        writeValues("Inputs, " + bytesText(summary.inputBytes), valuesOf(group.external_input_refs));
        writeValues("Outputs, " + bytesText(summary.outputBytes), valuesOf(group.external_output_refs));
        writeTotalsByType(group.nodes);
    }

    void writeOp(NodeId id) {
        const Node& node = m_graph.nodes[id];
        m_page.title(kindSwatch(node) + clipped(node.type), clipped(m_graph.label(id)));
        m_page.paragraph(node.row ? shown(node.row->summary)
                                  : "Kerf does not know this op. It is still drawn, cut and saved.");
        isTopLevel() ? writePlacement(id) : writeCost({id});
        m_page.row("Domain", clipped(node.domain));
        m_page.section("Attributes");
        const QFontMetrics font{QFont()};
        const int labelRoom = font.horizontalAdvance("Bytes moved");
        for (const Attribute& attribute : node.attributes) {
            if (font.horizontalAdvance(shown(attribute.name)) <= labelRoom) {
                m_page.row(clipped(attribute.name), clipped(toString(attribute)));
            } else {
                m_page.wideRow(Html::muted(clipped(attribute.name)), clipped(toString(attribute)));
            }
        }
        writePorts(node, true);
        writeValues("Captured", node.captures);
        writePorts(node, false);
    }

    void writePlacement(NodeId id) {
        const NodeFacts& facts = m_now.shapes().nodes[id];
        if (!facts.isLowered()) {
            m_page.paragraph(
                Html::colored(themeColors().warning, clipped(m_now.shapes().problems[facts.problem].message)));
        }
        m_page.row("Group", groupLink(m_now.cut->groupOf[id]));
        if (const auto& fallback = m_now.cut->fallbacks[id]) {
            m_page.row("Off the target", Html::colored(themeColors().warning, clipped(fallback->reason)));
        }
        if (const auto pin = m_now.plan.pins.find(refTo(m_graph, id)); pin != m_now.plan.pins.end()) {
            m_page.row("Pinned to", shown(pin->second));
        }
        if (m_now.optimized) {
            const Optimization& optimization = m_now.optimized->optimization;
            m_page.row("Came from", listOf(optimization.origins[id], Html::lineBreak(), [&](NodeId source) {
                           return Html(clipped(optimization.source.graph->describe(source)));
                       }));
        }
        m_page.row("Position", QString::number(id));
        if (facts.constant) return m_page.row("Cost", "none: it follows from weights alone");
        writeCost({id});
        if (const std::optional<Dim> formula = flopsFormula(m_now.shapes(), id))
            m_page.row("FLOPs formula", clipped(toString(*formula)));
    }

    void writePorts(const Node& node, bool inputs) {
        const std::vector<ValueId>& values = inputs ? node.inputs : node.outputs;
        m_page.section(inputs ? "Inputs" : "Outputs");
        for (int i = 0; i < std::ssize(values); ++i) {
            if (values[i] == noValue || m_page.skipIfFull()) continue;
            const std::string_view name = !node.row ? "" : inputs ? inputName(*node.row, i) : outputName(*node.row, i);
            const Html label =
                Html::muted((name.empty() ? QString::number(i) : shown(name)) + ": ") + valueLink(values[i]);
            Html text = typeText(values[i]);
            const NodeId producer = m_graph.values[values[i]].producer;
            if (inputs && producer != noNode) text += Html::muted(" from ") + opLink(producer);
            if (!inputs && !m_readers.of(values[i]).empty()) {
                text += Html::muted(" to ") +
                        listOf(m_readers.of(values[i]), ", ", [this](NodeId reader) { return opLink(reader); });
            }
            m_page.wideRow(label, text);
        }
    }

    QString roleOf(ValueId id) const {
        const Value& value = m_graph.values[id];
        if (std::ranges::count(m_graph.captures, id)) return "Captured from the net around this one";
        if (std::ranges::count(m_graph.inputs, id)) return value.weight ? "Input with a default" : "Input";
        if (value.weight) return "Weight";
        return m_readers.isOutput(id) ? "Output" : "Tensor";
    }

    void writeValue(ValueId id) {
        const Value& value = m_graph.values[id];
        m_page.title(clipped(value.source), roleOf(id));
        m_page.paragraph(typeText(id));
        if (const TensorType* type = typeOf(id)) {
            const std::optional<Ints> bounds = boundsOf(type->shape);
            if (!isConstant(type->shape)) m_page.row("Bound", bounds ? shown(toString(*bounds)) : "none");
            Estimator estimator(m_now.shapes().assumedSizes);
            const Estimate elements = estimator.elements(*type);
            m_page.row("Size",
                       bytesText(estimator.bytes(*type)) + Html::muted(", " + amountText(elements) + " elements"));
            writeAssumedSizes(elements);
            if (const auto& quantization = type->quantization) {
                m_page.row("Quantization",
                           QString("scale %1, zero point %2").arg(quantization->scale).arg(quantization->zeroPoint));
            }
        }
        if (value.name != value.source) m_page.row("SSA name", clipped(value.name));
        std::vector<ValueId> versions;
        for (int other = 0; other < std::ssize(m_graph.values); ++other) {
            if (m_graph.values[other].source == value.source) versions.push_back(ValueId(other));
        }
        if (versions.size() > 1) {
            m_page.row("Versions", listOf(versions, Html::lineBreak(), [&](ValueId other) {
                           return other == id ? Html(clipped(value.name)) : valueLink(other);
                       }));
        }
        if (value.producer != noNode) m_page.row("Made by", namedOpLink(value.producer));
        m_page.row("Read by",
                   listOf(m_readers.of(id), Html::lineBreak(), [this](NodeId reader) { return namedOpLink(reader); }));
        if (isTopLevel() && value.producer != noNode && std::ranges::count(m_now.cut->boundary, id)) {
            m_page.row("Leaves group", groupLink(m_now.cut->groupOf[value.producer]));
        }
    }

    const Document& m_document;
    const Snapshot& m_now;
    const Selection& m_selection;
    const Graph& m_graph;
    const Readers& m_readers;
    ProfileRunPtr m_run;
    Page m_page;
};

}  // namespace

QString pageFor(const Document& document, const Readers& readers) { return PageWriter(document, readers).write(); }

}  // namespace kerf
