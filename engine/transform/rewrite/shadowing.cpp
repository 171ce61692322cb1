#include "engine/transform/rewrite/shadowing.h"

#include <unordered_set>

#include "engine/ir/graph/nested.h"
#include "engine/transform/rewrite/patch.h"

namespace kerf {
namespace {

class Unshadower {
public:
    explicit Unshadower(Names& names) : m_names(names) {}

    GraphPtr visit(const GraphPtr& source) {
        GraphPtr graph = withOwnNames(source);
        if (std::ranges::none_of(graph->nodes, hasNestedNets)) return graph;
        std::unordered_set<std::string>& visible = m_enclosing.emplace_back();
        for (const Value& value : graph->values) visible.insert(value.source);

        std::shared_ptr<Graph> changed;
        for (size_t id = 0; id < graph->nodes.size(); ++id) {
            const Node& node = graph->nodes[id];
            // A function's body sees no name from outside.
            for (size_t index = 0; index < node.attributes.size() && !functionBodyOf(node); ++index) {
                const Attribute& attribute = node.attributes[index];
                const GraphPtr* nested = attribute.as<GraphPtr>();
                const GraphPtr renamed = nested ? visit(*nested) : nullptr;
                if (!nested || renamed == *nested) continue;
                if (!changed) changed = std::make_shared<Graph>(*graph);
                changed->nodes[id].attributes[index] = {attribute.name, renamed};
            }
        }
        m_enclosing.pop_back();
        return changed ? changed : graph;
    }

private:
    GraphPtr withOwnNames(const GraphPtr& graph) {
        if (m_enclosing.empty()) return graph;
        const std::unordered_set<ValueId> captures(graph->captures.begin(), graph->captures.end());
        std::shared_ptr<Graph> changed;
        CaptureNames renamed;
        for (size_t id = 0; id < graph->values.size(); ++id) {
            const std::string& name = graph->values[id].source;
            const auto hasIt = [&](const auto& visible) { return visible.contains(name); };
            if (name.empty() || captures.contains(ValueId(id)) || std::ranges::none_of(m_enclosing, hasIt)) continue;
            if (!changed) changed = std::make_shared<Graph>(*graph);
            renamed[name] = changed->values[id].name = changed->values[id].source = m_names.fresh(name);
        }
        if (!changed) return graph;
        for (Node& node : changed->nodes) renameCaptures(node, renamed);
        return changed;
    }

    Names& m_names;
    std::vector<std::unordered_set<std::string>> m_enclosing;
};

}  // namespace

GraphPtr withoutShadowedNames(const GraphPtr& graph, Names& names) { return Unshadower(names).visit(graph); }

}  // namespace kerf
