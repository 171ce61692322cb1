#pragma once

#include <functional>

#include "engine/runtime/sample_inputs.h"

namespace kerf {

/// What the user says about the inputs of a check.
struct SampleRequest {
    std::vector<NamedTensors> samples{};  ///< Without any, inputs are drawn.
    ShapeHints shapes{};                  ///< For the first set that is drawn.
    BoundShapeSpec bounds{};
};

struct SampleSet {
    enum class Role {
        Given,  ///< The user gave it, or all its sizes, so it must run.
        Main,   ///< Kerf's first choice.
        Extra,  ///< It may fail to run.
        Retry,  ///< As Extra, and of use only if it shows more than the sets before it.
    };
    NamedTensors inputs;
    Role role = Role::Main;
    std::string description{};  ///< "drawn inputs that are positive"; empty for the only set that the user expects.
};

/// The sets of inputs on which to check a net.
class SampleSets {
public:
    /// Runs a set, and says whether that succeeded.
    using Runner = std::function<bool(SampleSet)>;

    SampleSets(GraphPtr graph, const SampleRequest& request, Runner run);

    /// Runs the user's samples. Without any, it draws one set, a second in which the dynamic dims have other and
    /// distinct sizes and each scalar bool input is negated, and some with a dim of 0.
    void runUsual();
    /// Runs other values, such as positive or larger ones, for as long as `needsMore` says so.
    void runRetries(const std::function<bool()>& needsMore);
    /// Why the first set could not be drawn; empty if it could.
    const std::string& drawingError() const { return m_drawingError; }

private:
    bool tryRun(SampleSet set);
    /// False if the set cannot be drawn or run.
    bool tryDrawn(const Shapes& shapes, const SampleOptions& options, SampleSet::Role role, std::string description);
    void runOtherSizes(SampleSet::Role role);
    void runEmptyDims(const Shapes& shapes, const DimSizes& sizes);

    GraphPtr m_graph;
    const SampleRequest& m_request;
    Runner m_run;
    NamedTensors m_first;  ///< The first set that was tried.
    std::optional<NamedTensors> m_firstThatRan;
    std::string m_drawingError;
};

}  // namespace kerf
