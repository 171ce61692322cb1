#pragma once

#include "engine/api/inputs.h"
#include "engine/api/report.h"

namespace kerf {

struct InspectRequest {
    GivenShapes shapes{};
    NamedTensors inputs{};  ///< Only their shapes count.
    BoundShapeSpec bounds{};
};

struct Inspection {
    Model model;
    ShapesPtr shapes;
};

Inspection inspectNet(const Model& model, const InspectRequest& request, const Progress& progress = {});
Json toJson(const Inspection& inspection);

struct TypeTotals {
    NodeId first = noNode;  ///< An op of the type.
    int ops = 0;
    Cost cost{};
};

/// Of these ops of the net or of a net nested in it. The most FLOPs come first, and then the most ops.
std::vector<TypeTotals> totalsByType(const Shapes& shapes, const Graph& graph, std::span<const NodeId> ops);

}  // namespace kerf
