#pragma once

#include <set>

#include "engine/ir/graph/model.h"
#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

/// What every net passes before it is written, so that the file loads wherever its source did.
class SaveGate {
public:
    /// `source` is the model from which the nets were made, or one of them if that is not at hand.
    explicit SaveGate(Model source);

    /// The model with types on its inputs and outputs, and without stored shapes that are wrong. A model that is as it
    /// was read stays so. Throws an Error that names an input or output whose type is unknown, or an op that fitted its
    /// inputs in the file and no longer does.
    Model pass(const Model& model, const Progress& progress = {});

private:
    void requireNoNewProblem(const Shapes& shapes, const Progress& progress);
    bool fittedInFile(const Graph& graph, NodeId node, const Progress& progress);

    Model m_source;
    std::set<std::string> m_untypedInSource;
    /// Of the file's ops, by type and label: whether inference got through each. Filled when first needed.
    std::optional<std::map<std::pair<std::string, std::string>, bool>> m_fitted;
    bool m_allFitted = true;
};

/// A line for each input or output that has an element type but no rank, in a format that wants one.
std::vector<std::string> unknownRankWarnings(const Model& model);

}  // namespace kerf
