#include "engine/transform/stored_types.h"

#include "engine/base/text.h"
#include "engine/dialects/onnx/dialect.h"
#include "engine/dialects/onnx/misinferred_ops.h"
#include "engine/dialects/onnx/stored_shapes.h"
#include "engine/dialects/onnx/value_types.h"

namespace kerf::onnx {
namespace {

bool hasElementType(const Value& value) {
    const DType dtype = value.declared ? value.declared->dtype : value.declaredDType;
    return value.weight || (dtype != DType::Unknown && dtype != DType::Handle);
}

class Boundary final : public BoundaryTypes {
public:
    explicit Boundary(const Shapes& shapes) : BoundaryTypes(shapes), m_types(valueTypesOf(shapes)) {}

    GraphPtr graph() const override { return graphForParts(shapes()); }
    bool canDeclare(ValueId id) const override {
        return m_types[id].isKnown() || hasTypeEntry(shapes().graph->values[id]);
    }
    void declare(Value& copy, ValueId id, const TensorType* inferred) const override {
        declareType(copy, m_types[id], inferred);
    }

private:
    std::vector<ValueType> m_types;
};

class Types final : public StoredTypes {
public:
    std::unique_ptr<BoundaryTypes> boundaryTypes(const Shapes& shapes) const override {
        return std::make_unique<Boundary>(shapes);
    }

    Graph afterEdit(Graph edited, const Shapes& before, std::span<const NodeId> ops, bool keepsRanks) const override {
        return withShapesFollowing(std::move(edited), before, ops, keepsRanks);
    }

    Graph withInputTypes(const Shapes& shapes, std::span<const ValueId> inputs) const override {
        return withInputTypesStored(shapes, inputs);
    }

    GraphPtr forSaving(const Shapes& shapes, bool trustsShapes, const std::set<std::string>& untyped) const override {
        Graph graph = trustsShapes ? withoutWrongShapes(shapes) : *shapes.graph;
        std::vector<ValueType> types;
        for (const auto* values : {&graph.inputs, &graph.outputs}) {
            for (const ValueId id : *values) {
                Value& value = graph.values[id];
                if (hasTypeEntry(value) || untyped.contains(value.source)) continue;
                if (hasElementType(value) && (value.declared || value.weight)) continue;
                if (types.empty()) types = valueTypesOf(shapes);
                declareType(value, types[id], trustsShapes ? shapes.type(id) : nullptr);
                if (hasElementType(value) || isDeclaredAsContainer(value)) continue;
                fail(
                    "the type of \"{}\" is not known, so it cannot be an {}; cut elsewhere, or store its type in the "
                    "net",
                    printable(value.source), values == &graph.inputs ? "input" : "output");
            }
        }
        rewriteMisinferredOps(graph, shapes);
        return std::make_shared<const Graph>(std::move(graph));
    }

    std::vector<std::string> warnings(const Graph& graph) const override {
        std::vector<std::string> lines;
        for (const auto* values : {&graph.inputs, &graph.outputs}) {
            for (const ValueId id : *values) {
                const Value& value = graph.values[id];
                if (value.declared || value.weight || value.declaredDType == DType::Unknown) continue;
                lines.push_back(fmt::format(
                    "the rank of \"{}\" is not known, so it is declared only as {}. ONNX Runtime takes that, "
                    "and onnx.checker does not; cut elsewhere, or give fixed input shapes",
                    printable(value.source), value.declaredDType));
            }
        }
        return lines;
    }
};

}  // namespace

const DialectPart* storedTypes() {
    static const Types types;
    return &types;
}

}  // namespace kerf::onnx
