#include "engine/transform/verify.h"

#include <numeric>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include "engine/ir/graph/nested.h"
#include "engine/ir/lowering/graph_lowering.h"
#include "engine/transform/given_inputs.h"
#include "engine/transform/runnable_net.h"

namespace kerf {
namespace {

using Outcome = Verification::Outcome;
using Records = std::set<const SourceRecord*>;

constexpr std::string_view switchedOff = "--no-verify was given";

/// Adds the nets that run whenever `graph` does, which are the bodies of its loops.
void addLoopBodies(const Graph& graph, Records& reached) {
    reached.insert(graph.record.get());
    for (const Node& node : graph.nodes) {
        for (const Attribute& attribute : node.attributes) {
            if (attribute.as<GraphPtr>() && !isBranching(node)) addLoopBodies(**attribute.as<GraphPtr>(), reached);
        }
    }
}

void requireFittingInputs(const Model& model, const VerifyOptions& options, bool replacesSizes,
                          const Progress& progress) {
    withContext("the given shapes do not run",
                [&] { requireFittingTypes(model.graph, options.shapes, replacesSizes, progress); });
    requireFittingSamples(model.graph, options.samples, replacesSizes, progress);
}

/// A result whose shapes are fixed at one sample's may not take the others.
void requireTakesSamples(const Model& result, const VerifyOptions& options) {
    for (size_t i = 0; i < options.samples.size(); ++i) {
        const ShapeHints types = hintsFrom(options.samples[i]);
        require(hasDeclaredSizes(*result.graph, types), "the result has fixed shapes, and does not take sample {}: {}",
                i + 1, toString(types));
    }
}

Verification notVerified(std::string reason) { return {{.reason = std::move(reason)}}; }

class Verifier {
public:
    /// Runs the source net. `result` only tells which input sizes to try. With `rewrites`, it has the source's
    /// names for its tensors, and origins for its ops.
    Verifier(const Model& source, const Model& result, const std::vector<Rewrite>* rewrites,
             const VerifyOptions& options, const Progress& progress)
        : m_options(options), m_progress(progress) {
        for (const ValueId output : source.graph->outputs) m_labels.push_back(source.graph->values[output].source);
        for (const Rewrite& rewrite : rewrites ? *rewrites : std::span<const Rewrite>())
            m_rewritten.insert(m_rewritten.end(), rewrite.sources.begin(), rewrite.sources.end());
        m_source = runnableNetOf(source, {}, {}, m_labels);
        runSource(options.samples, *result.graph);
        if (m_runs.empty() && !runPartially(source, *result.graph, rewrites != nullptr)) return;
        if (m_reference && !m_reference->givenFailure().empty())
            fail("the given {} do not run: {}", options.samples.empty() ? "shapes" : "inputs",
                 m_reference->givenFailure());
        if (!m_runs.empty() && rewrites && m_unrunnable.empty()) chooseInnerTensors();
    }

    Verification check(const Model& model, const Origins& origins) const {
        if (m_runs.empty()) return notVerified(m_whyNotRun);
        const Pairs inner = innerPairs(*model.graph);
        Verification verification{m_reference->verdict(inner.source)};
        if (!m_unrunnable.empty() && verification.outcome != Outcome::NotRun) {
            verification.outcome = Outcome::Partial;
            verification.reason = m_whyNotRun;
        }
        try {
            const RunnableNet net = runnableNetOf(model, origins, m_unrunnable, m_labels);
            Pairs pairs;
            for (const auto& [label, value] : net.results) {
                if (!m_source.results.contains(label)) continue;
                require(value != noValue, "{} is missing", label);
                pairs.add(label, m_source.results.at(label), value);
            }
            for (size_t i = 0; i < inner.labels.size(); ++i)
                pairs.add(inner.labels[i], inner.source[i], inner.result[i]);
            for (const Reference::Run& run : m_runs)
                verification.largestError = std::max(verification.largestError, compare(net.graph, pairs, run));
        } catch (const Error& error) {
            if (isOutOfMemory(error.what())) return notVerified(asOutOfMemory(error.what()));
            verification.outcome = Outcome::Failed;
            verification.reason = error.what();
        }
        return verification;
    }

    std::vector<size_t> unverified(const Optimization& optimization, const Verification& verification) const {
        const std::vector<Rewrite>& rewrites = optimization.rewrites;
        std::vector<size_t> positions(rewrites.size());
        std::iota(positions.begin(), positions.end(), size_t{0});
        if (verification.outcome == Outcome::NotRun) return positions;

        const Evidence::Coverage coverage = m_reference->coverage(innerPairs(*optimization.model.graph).source);
        std::vector<bool> hasRun(m_source.graph->nodes.size(), m_unrunnable.empty());
        for (const NodeId node : nodesFeeding(*m_source.graph, valuesOf(m_source))) hasRun[node] = true;
        const auto isChecked = [&](NodeId node) { return hasRun[node] && !coverage.isUnchecked[node]; };
        const auto isInformative = [&](ValueId result) { return coverage.hiddenBy[result] == noValue; };
        const bool checksWholeNet = m_unrunnable.empty() && std::ranges::all_of(valuesOf(m_source), isInformative);
        const auto isNested = [](const Rewrite& rewrite) { return rewrite.nestedNet != nullptr; };
        const Records reached = std::ranges::any_of(rewrites, isNested) ? reachedNets() : Records();
        std::erase_if(positions, [&](size_t position) {
            const Rewrite& rewrite = rewrites[position];
            if (isNested(rewrite) && !reached.contains(rewrite.nestedNet.get())) return false;
            return rewrite.sources.empty() ? checksWholeNet : std::ranges::all_of(rewrite.sources, isChecked);
        });
        return positions;
    }

private:
    /// Values of the source net, and those of the result that should equal them.
    struct Pairs {
        std::vector<std::string> labels;
        std::vector<ValueId> source;
        std::vector<ValueId> result;

        void add(std::string label, ValueId inSource, ValueId inResult) {
            labels.push_back(std::move(label));
            source.push_back(inSource);
            result.push_back(inResult);
        }
    };

    static std::vector<ValueId> valuesOf(const RunnableNet& net) {
        std::vector<ValueId> values;
        for (const auto& [label, value] : net.results) values.push_back(value);
        return values;
    }

    void runSource(std::vector<NamedTensors> samples, const Graph& result) {
        m_reference.reset();
        if (m_source.results.empty()) return;
        const auto accepts = [&result](const NamedTensors& inputs) {
            return hasDeclaredSizes(result, hintsFrom(inputs));
        };
        m_reference.emplace(Reference::Setup{.net = {m_source.graph, {}, m_options.run},
                                             .results = valuesOf(m_source),
                                             .request = {std::move(samples), m_options.shapes, m_options.bounds},
                                             .changed = m_rewritten,
                                             .accepts = accepts},
                            m_progress);
        m_reference->run([&](Reference::Run run) {
            m_runs.push_back(std::move(run));
            return true;
        });
        if (!m_runs.empty()) m_tolerances = netTolerances(m_reference->shapes(), m_options.run.precision);
    }

    /// After the whole net has failed to run, runs the parts that can. False if those fail too and the user's inputs
    /// are not the cause: an op is unsupported, or the values drawn for an op's outputs do not fit.
    bool runPartially(const Model& source, const Graph& result, bool hasOrigins) {
        const ShapeHints hints = m_options.samples.empty() ? m_options.shapes : hintsFrom(m_options.samples[0]);
        const ShapesPtr shapes = inferShapes(source.graph, hints, {}, m_progress);
        m_whyNotRun = m_reference ? m_reference->verdict().reason : "the net has no output that Kerf can compute";
        m_unrunnable = unrunnableOpsOf(*shapes);
        // An op whose shapes depend on data does run on the user's samples.
        if (!m_options.samples.empty())
            std::erase_if(m_unrunnable, [&](const auto& op) { return shapes->nodes[op.first].dependsOnData; });
        if (m_unrunnable.empty()) return !hasUnsupportedOp(*shapes, valuesOf(m_source));
        if (!hasOrigins) return false;
        runAroundUnrunnableOps(source, result);
        return !m_runs.empty() || (m_source.graph->inputs == source.graph->inputs &&
                                   !hasUnsupportedOp(*inferShapes(m_source.graph, hints), valuesOf(m_source)));
    }

    void runAroundUnrunnableOps(const Model& source, const Graph& result) {
        m_source = runnableNetOf(source, optimize(source, {.passes = {}}).origins, m_unrunnable, m_labels);
        dropUnreachable(m_source);
        std::vector<NamedTensors> samples;
        try {
            for (const NamedTensors& sample : m_options.samples)
                samples.push_back(drawInputs(*inferShapes(m_source.graph, hintsFrom(sample)), sample));
        } catch (const Error&) {
            return m_reference.reset();  // The outputs of an unrunnable op cannot be drawn.
        }
        runSource(std::move(samples), result);
    }

    /// Where the outputs would not show an error in an op, its own result may.
    void chooseInnerTensors() {
        const Evidence::Coverage coverage = m_reference->coverage();
        for (const ValueId value : m_reference->evidence().innerTensors()) {
            const auto hasValue = [&](const Reference::Run& run) { return run.values.contains(value); };
            if (coverage.hiddenBy[value] == noValue && coverage.isUnchecked[m_source.graph->values[value].producer] &&
                std::ranges::all_of(m_runs, hasValue))
                m_inner.emplace(m_source.graph->values[value].name, value);
        }
    }

    /// A tensor that a rewrite replaces keeps its name.
    Pairs innerPairs(const Graph& result) const {
        Pairs pairs;
        for (const Node& node : m_inner.empty() ? std::span<const Node>() : result.nodes) {
            for (const ValueId value : node.outputs) {
                const auto found = value == noValue ? m_inner.end() : m_inner.find(result.values[value].name);
                if (found != m_inner.end()) pairs.add(fmt::format("tensor \"{}\"", found->first), found->second, value);
            }
        }
        return pairs;
    }

    /// Gives the largest error. A mismatch is an Error.
    double compare(const GraphPtr& result, const Pairs& pairs, const Reference::Run& run) const {
        Tensors actual;
        try {
            actual = RunSide{result, {}, m_options.run}.run(run.sample.inputs, pairs.result, m_progress);
        } catch (const Error& error) {
            if (isOutOfMemory(error.what())) throw;
            fail("{}{}", error.what(), run.where());
        }
        for (size_t i = 0; i < actual.size(); ++i) {
            const DType expected = run.values.at(pairs.source[i]).dtype();
            require(actual[i].dtype() == expected, "{} is {} instead of {}", pairs.labels[i], actual[i].dtype(),
                    expected);
        }
        const auto toleranceOf = [&](ValueId value) {
            const double own = std::max(m_tolerances[value], netTolerance(run.values.at(value).dtype()));
            return m_options.tolerance > 0 ? m_options.tolerance : own;
        };
        const std::vector<Comparison> comparisons =
            m_reference->compare(run, pairs.source, actual, toleranceOf, CompareUntil::FirstMismatch);
        double largest = 0;
        for (size_t i = 0; i < comparisons.size(); ++i) {
            require(comparisons[i].mismatch.empty(), "{} {}{}", pairs.labels[i], comparisons[i].mismatch, run.where());
            largest = std::max(largest, comparisons[i].error);
        }
        return largest;
    }

    /// Tracing lowers just the branches that a run takes.
    Records reachedNets() const {
        const Graph& graph = *m_source.graph;
        Records reached;
        for (const Reference::Run& run : m_runs) {
            Program program;
            Builder builder(program, Builder::Mode::Tracing);
            std::unordered_map<const Graph*, std::vector<std::optional<TensorType>>> traced{{&graph, {}}};
            LoweringContext context{builder, &traced};
            GraphLowering lowering(context, graph);
            for (const ValueId input : graph.inputs) {
                const auto given = run.sample.inputs.find(graph.values[input].source);
                if (given != run.sample.inputs.end()) lowering.bind(input, builder.constant(given->second));
            }
            for (const NodeId node : nodesFeeding(graph, valuesOf(m_source))) lowering.lower(node);
            for (const Graph* net : traced | std::views::keys) addLoopBodies(*net, reached);
        }
        return reached;
    }

    const VerifyOptions& m_options;
    const Progress& m_progress;
    std::vector<std::string> m_labels;
    std::vector<NodeId> m_rewritten;
    UnrunnableOps m_unrunnable;
    RunnableNet m_source;
    std::optional<Reference> m_reference;
    std::vector<Reference::Run> m_runs;
    std::vector<double> m_tolerances;
    std::unordered_map<std::string, ValueId> m_inner;  ///< The inner tensors to compare, by name.
    std::string m_whyNotRun;                           ///< Why the whole net did not run.
};

/// The first rewrite after which the net gives other answers. Any number of rewrites gives a whole net, so this
/// bisects.
Verification::Rejection findFirstBadRewrite(const Verifier& verifier, const Optimization& optimization,
                                            std::string mismatch) {
    size_t good = 0;
    size_t bad = optimization.rewrites.size();
    while (bad - good > 1) {
        const size_t middle = (good + bad) / 2;
        const Optimization earlier = optimization.upTo(middle);
        const Verification verification = verifier.check(earlier.model, earlier.origins);
        (verification.outcome == Outcome::Failed ? bad : good) = middle;
        if (bad == middle) mismatch = verification.reason;
    }
    return {optimization.rewrites[bad - 1], std::move(mismatch)};
}

}  // namespace

Verification verifyNets(const Model& before, const Model& after, const VerifyOptions& options,
                        const Progress& progress) {
    requireFittingInputs(before, options, false, progress);
    if (!options.isOn) return notVerified(std::string(switchedOff));
    requireTakesSamples(after, options);
    return Verifier(before, after, nullptr, options, progress).check(after, {});
}

VerifiedOptimization optimizeVerified(const Model& model, const OptimizeOptions& options,
                                      const VerifyOptions& verifyOptions, const Progress& progress) {
    // A pass that is wrong this often is not worth a search for each of its rewrites.
    constexpr int maxRejections = 3;
    const auto isOn = [&](std::string_view pass) { return std::ranges::count(options.passes, pass, &Pass::name) > 0; };
    VerifyOptions settings = verifyOptions;
    if (settings.shapes.empty() && settings.samples.empty()) settings.shapes = options.shapes;
    if (isOn("fp16-weights") && settings.tolerance == 0) settings.tolerance = netTolerance(DType::Float16);
    requireFittingInputs(model, settings, isOn("fix-shapes"), progress);

    VerifiedOptimization result{optimize(model, options, progress), notVerified(std::string(switchedOff)), options};
    auto& [optimization, verification, chosen] = result;
    requireTakesSamples(optimization.model, settings);
    if (!settings.isOn) return result;
    const Verifier verifier(model, optimization.model, &optimization.rewrites, settings, progress);

    std::vector<Verification::Rejection> rejected;
    while ((verification = verifier.check(optimization.model, optimization.origins)).outcome == Outcome::Failed) {
        require(!optimization.rewrites.empty(), "the net gives other answers each time that it runs: {}",
                verification.reason);
        const Rewrite bad =
            rejected.emplace_back(findFirstBadRewrite(verifier, optimization, verification.reason)).rewrite;
        chosen.leftOut.insert(bad.key);
        const auto isSamePass = [&](const Verification::Rejection& other) { return other.rewrite.pass == bad.pass; };
        if (std::ranges::count_if(rejected, isSamePass) == maxRejections) {
            std::erase_if(chosen.passes, [&](const Pass& pass) { return pass.name == bad.pass; });
            rejected.back().mismatch += fmt::format("; the pass {} is now off altogether", bad.pass);
        }
        optimization = optimize(model, chosen, progress);
    }
    verification.rejected = std::move(rejected);
    verification.unverified = verifier.unverified(optimization, verification);
    if (verification.outcome == Outcome::Passed && !verification.unverified.empty()) {
        verification.outcome = Outcome::Partial;
        verification.reason = "these inputs do not reach every branch";
    }
    return result;
}

void requireSourceKept(const Model& source, const Path& net, std::string_view reason) {
    std::error_code missing;
    require(std::ranges::none_of(source.files, [&](const Path& file) { return equivalent(file, net, missing); }),
            "{} is the source, and a result that is not verified does not replace it: {}. Save it under another name",
            net.string(), reason);
}

}  // namespace kerf
