#pragma once

#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

/// Tracks which ops the runs of a net have tested. A tensor that is always NaN, empty or constant is uninformative: a
/// wrong net would give it too, and it hides the ops before it.
class Evidence {
public:
    /// `results` are the values that are compared in the end. `shapes` are those of a run.
    Evidence(ShapesPtr shapes, std::vector<ValueId> results);

    /// The inner tensors to look at besides the results: those nearest the end, within a budget of memory.
    std::vector<ValueId> innerTensors() const;
    /// Records a value of one run. False if that adds nothing to the earlier runs.
    bool add(ValueId value, const Tensor& tensor);

    struct Coverage {
        /// By ValueId: the uninformative tensor that makes it so, which may be itself. noValue if it is informative.
        std::vector<ValueId> hiddenBy;
        /// By NodeId: the results depend on the op, but an error in it would reach no compared, informative tensor.
        std::vector<bool> isUnchecked;
    };
    Coverage coverage(std::span<const ValueId> compared) const;

    /// `"y" is constant on every input that was tried`, for an uninformative value.
    std::string explain(ValueId value, const Coverage& coverage) const;
    /// The same for an unchecked op.
    std::string explain(NodeId node, const Coverage& coverage) const;
    bool isAlwaysNotFinite(ValueId value) const { return m_levels[value] == Level::NotFinite; }
    bool alwaysHasNan(ValueId value) const { return m_levels[value] == Level::PartlyNan; }

private:
    /// The best that any run gave. A value that no run fetched is presumed to be informative.
    enum class Level { Unseen, NoArray, Empty, NotFinite, Constant, PartlyNan, Varied };

    bool dependsOnData(ValueId value) const;
    /// By NodeId: the ops whose data flows into `values` without passing a hidden value.
    std::vector<bool> opsFeeding(std::span<const ValueId> values, std::span<const ValueId> hiddenBy) const;

    ShapesPtr m_shapes;
    const Graph& m_graph;
    std::vector<ValueId> m_results;
    std::vector<bool> m_feedsResults;  ///< By NodeId.
    std::vector<Level> m_levels;
    std::unordered_map<ValueId, double> m_constants;
};

}  // namespace kerf
