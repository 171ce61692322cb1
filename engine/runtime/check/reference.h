#pragma once

#include "engine/runtime/check/compare.h"
#include "engine/runtime/check/evidence.h"
#include "engine/runtime/check/sample_sets.h"
#include "engine/runtime/executor.h"

namespace kerf {

/// A net, and where to run it.
struct RunSide {
    GraphPtr graph;
    Schedule schedule{};  ///< Empty means all on `cpu`.
    RunOptions options{};

    Tensors run(const NamedTensors& inputs, std::vector<ValueId> fetch, const Progress& progress) const;
};

/// What comparing the runs of two nets, or of two devices, has shown.
struct Verdict {
    enum class Outcome {
        Passed,
        Partial,  ///< All that was compared agrees, but that does not cover the net.
        NotRun,   ///< Nothing ran, or what ran proves nothing.
        Failed,
    };
    Outcome outcome = Outcome::NotRun;
    int runs = 0;             ///< Sets of inputs that were compared, less those whose results are all empty.
    double largestError = 0;  ///< Relative to a tensor's largest element.
    std::string reason{};     ///< The mismatch, or why the net or a part of it is not verified.
};

std::string_view toString(Verdict::Outcome outcome);
/// One line for people.
std::string toString(const Verdict& verdict);

/// Whether the message is that of a run that ran out of memory, which says nothing about the net's answers.
bool isOutOfMemory(std::string_view message);
/// Such a message, with those words first.
std::string asOutOfMemory(std::string_view message);

/// The side of a comparison that is taken to be right. It looks for inputs on which its outputs are informative, that
/// is, not empty, constant or NaN.
class Reference {
public:
    struct Setup {
        RunSide net;
        std::vector<ValueId> results;
        SampleRequest request{};
        /// Inner tensors that are compared in every run.
        std::vector<ValueId> inner{};
        /// Ops that the other side computes differently, so that the runs must cover them.
        std::vector<NodeId> changed{};
        /// Whether the other side takes a set of drawn inputs.
        std::function<bool(const NamedTensors&)> accepts{};
    };
    struct Run {
        SampleSet sample;
        /// The results, Setup::inner, and what Evidence looks at.
        std::unordered_map<ValueId, Tensor> values{};

        /// " on drawn inputs of another size", or nothing.
        std::string where() const { return sample.description.empty() ? "" : " on " + sample.description; }
    };

    Reference(Setup setup, Progress progress) : m_setup(std::move(setup)), m_progress(std::move(progress)) {}

    /// Hands each run to `onRun`, until that gives false or no more inputs would help.
    void run(const std::function<bool(Run)>& onRun);
    /// `values` says which of the run's tensors each of `actual` should equal.
    std::vector<Comparison> compare(const Run& run, std::span<const ValueId> values, const Tensors& actual,
                                    const std::function<double(ValueId)>& toleranceOf, CompareUntil until) const;

    /// Why inputs or shapes that the user gave do not run; empty if they all do.
    const std::string& givenFailure() const { return m_givenFailure; }
    /// The rest need a run that succeeded.
    bool hasRun() const { return m_hasRun; }
    const Shapes& shapes() const { return *m_shapes; }
    const Evidence& evidence() const { return *m_evidence; }
    /// Of the results and Setup::inner, and `others`.
    Evidence::Coverage coverage(std::span<const ValueId> others = {}) const;
    /// For when all that was compared agrees. It also says why nothing ran.
    Verdict verdict(std::span<const ValueId> others = {}) const;

private:
    std::optional<Run> tryRun(SampleSet sample);
    void fetchInto(Run& run);
    Tensors runPerturbed(const Run& run, std::vector<ValueId> fetch, double amount, uint64_t attempt) const;
    /// False if a change as small as rounding changes the results, as when saturated scores are sorted.
    bool isStable(const Run& run) const;
    /// What the runs have not verified, and why; empty if they cover all.
    std::string coverageGap(const Evidence::Coverage& coverage) const;
    bool needsMoreInputs() const;

    Setup m_setup;
    Progress m_progress;
    ShapesPtr m_shapes;
    std::optional<Evidence> m_evidence;
    bool m_hasRun = false;
    int m_runs = 0;
    std::string m_firstError;
    std::string m_givenFailure;
};

}  // namespace kerf
