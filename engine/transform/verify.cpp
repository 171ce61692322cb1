#include "engine/transform/verify.h"

#include <map>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include "engine/base/text.h"
#include "engine/lowering/graph_lowering.h"
#include "engine/ops/sources.h"
#include "engine/runtime/executor.h"
#include "engine/runtime/sample_inputs.h"
#include "engine/transform/compare.h"
#include "engine/transform/rewrite/format_rules.h"

namespace kerf {
namespace {

using Outcome = Verification::Outcome;
using Records = std::set<const SourceRecord*>;

/// A net, and the values to compare, by labels that mean the same before and after.
struct Subject {
    GraphPtr graph;
    std::map<std::string, ValueId> results;
};

/// The output types of each op of the source net that Kerf cannot run.
using Gaps = std::map<NodeId, std::vector<std::optional<TensorType>>>;

Gaps gapsOf(const Shapes& shapes) {
    Gaps gaps;
    for (size_t index = 0; index < shapes.nodes.size(); ++index) {
        const auto id = NodeId(index);
        const Node& node = shapes.graph->nodes[id];
        const auto isOpaque = [](const Instruction& step) { return step.op.is<Opaque>(); };
        if (node.row && (hasNestedNets(node) || std::ranges::none_of(shapes.instructionsOf(id), isOpaque))) continue;
        auto& types = gaps[id];
        for (const ValueId output : node.outputs) {
            const TensorType* type = output == noValue ? nullptr : shapes.type(output);
            types.push_back(type && elementSize(type->dtype) > 0 ? std::optional(*type) : std::nullopt);
        }
    }
    return gaps;
}

/// Cuts the ops that cannot run out of a net: what they read is compared, and what they give is drawn.
Subject subjectOf(const Model& model, const Origins& origins, const Gaps& gaps,
                  const std::vector<std::string>& labels) {
    Subject subject{model.graph, {}};
    const std::vector<ValueId>& outputs = model.graph->outputs;
    std::unordered_map<std::string_view, ValueId> named;
    for (const ValueId output : outputs) named[model.graph->values[output].source] = output;
    for (size_t i = 0; i < labels.size(); ++i) {
        // ONNX cannot give an output the name of an input, as Caffe2 can.
        const ValueId fallback = outputs.size() == labels.size() ? outputs[i] : noValue;
        subject.results["output \"" + labels[i] + '"'] = named.contains(labels[i]) ? named.at(labels[i]) : fallback;
    }
    if (gaps.empty()) return subject;

    const auto graph = std::make_shared<Graph>(*model.graph);
    for (size_t id = 0; id < graph->nodes.size(); ++id) {
        const auto gap = origins[id].empty() ? gaps.end() : gaps.find(origins[id][0]);
        if (gap == gaps.end()) continue;
        const Node node = std::exchange(graph->nodes[id], {});
        for (size_t i = 0; i < node.inputs.size(); ++i) {
            if (node.inputs[i] != noValue)
                subject.results[fmt::format("input {} of op {}", i, int(gap->first))] = node.inputs[i];
        }
        for (size_t i = 0; i < std::min(node.outputs.size(), gap->second.size()); ++i) {
            if (node.outputs[i] == noValue) continue;
            const std::string name = fmt::format("output {} of op {}", i, int(gap->first));
            graph->values[node.outputs[i]] = {.name = name, .source = name, .declared = gap->second[i]};
            if (gap->second[i]) graph->inputs.push_back(node.outputs[i]);
        }
    }
    subject.graph = graph;
    return subject;
}

/// Drops the results that depend on a value that nothing gives.
void dropUnreachable(Subject& subject) {
    const Graph& graph = *subject.graph;
    std::vector<bool> isGiven(graph.values.size());
    for (size_t value = 0; value < isGiven.size(); ++value) isGiven[value] = graph.values[value].weight != nullptr;
    for (const ValueId input : graph.inputs) isGiven[input] = true;
    for (const Node& node : graph.nodes) {
        const bool runs = std::ranges::all_of(node.reads(), [&](ValueId value) { return bool(isGiven[value]); });
        for (const ValueId output : node.outputs) {
            if (output != noValue) isGiven[output] = runs;
        }
    }
    std::erase_if(subject.results, [&](const auto& result) { return !isGiven[result.second]; });
}

/// Whether the inputs have the sizes that the net insists on.
bool suits(const Graph& graph, const NamedTensors& inputs) {
    return std::ranges::all_of(graph.inputs, [&](ValueId input) {
        const Value& value = graph.values[input];
        const auto given = inputs.find(value.source);
        if (!value.declared || value.declaredIsExample || given == inputs.end()) return true;
        return std::ranges::equal(value.declared->shape, toShape(given->second.dims()), mayEqual);
    });
}

/// Adds the nets that run whenever `graph` does, which are the bodies of its loops.
void addLoopBodies(const Graph& graph, Records& reached) {
    reached.insert(graph.record.get());
    for (const Node& node : graph.nodes) {
        for (const Attribute& attribute : node.attributes) {
            if (attribute.as<GraphPtr>() && !isBranching(node)) addLoopBodies(**attribute.as<GraphPtr>(), reached);
        }
    }
}

class Verifier {
public:
    /// Runs the source net. `result` only tells which input sizes are of use.
    Verifier(const Model& source, const Model& result, const VerifyOptions& options, bool bridgesGaps,
             const Progress& progress)
        : m_options(options), m_progress(progress) {
        for (const ValueId output : source.graph->outputs) m_labels.push_back(source.graph->values[output].source);
        const ShapeHints hints = options.samples.empty() ? options.shapes : hintsFrom(options.samples[0]);
        m_source = subjectOf(source, {}, {}, m_labels);
        runSource(hints, *result.graph);
        if (!m_runs.empty() || !bridgesGaps) return;
        m_gaps = gapsOf(*inferShapes(source.graph, hints, {}, progress));
        if (m_gaps.empty()) return;
        m_source = subjectOf(source, optimize(source, {.passes = {}}).origins, m_gaps, m_labels);
        dropUnreachable(m_source);
        runSource(hints, *result.graph);
    }

    Verification check(const Model& model, const Origins& origins) const {
        Verification verification{.runs = int(m_runs.size()),
                                  .reason = m_runs.empty() || !m_gaps.empty() ? m_obstacle : ""};
        if (m_runs.empty()) return verification;
        verification.outcome = m_gaps.empty() ? Outcome::Passed : Outcome::Partial;
        Subject subject = subjectOf(model, origins, m_gaps, m_labels);
        std::erase_if(subject.results, [&](const auto& result) { return !m_source.results.contains(result.first); });
        try {
            for (const auto& [label, value] : subject.results) require(value != noValue, "{} is missing", label);
            for (const Run& run : m_runs) {
                for (const auto& [label, tensor] : resultsOf(subject, run.inputs)) {
                    const Comparison comparison =
                        compareTensors(tensor, run.results.at(label), m_options.tolerance, m_options.run.precision);
                    require(comparison.mismatch.empty(), "{} {}", label, comparison.mismatch);
                    verification.largestError = std::max(verification.largestError, comparison.error);
                }
            }
        } catch (const Error& error) {
            verification.outcome = Outcome::Failed;
            verification.reason = error.what();
        }
        return verification;
    }

    std::vector<size_t> unverified(const std::vector<Rewrite>& rewrites) const {
        std::vector<bool> hasRun(m_source.graph->nodes.size());
        for (const NodeId node : nodesFeeding(*m_source.graph, valuesOf(m_source))) hasRun[node] = true;
        const auto isNested = [](const Rewrite& rewrite) { return rewrite.nestedNet != nullptr; };
        const Records reached = std::ranges::any_of(rewrites, isNested) ? reachedNets() : Records();
        std::vector<size_t> positions;
        for (size_t i = 0; i < rewrites.size(); ++i) {
            const Rewrite& rewrite = rewrites[i];
            const bool opsHaveRun =
                m_gaps.empty() || (!rewrite.sources.empty() && std::ranges::all_of(rewrite.sources, [&](NodeId node) {
                    return bool(hasRun[node]);
                }));
            if (m_runs.empty() || !opsHaveRun || (isNested(rewrite) && !reached.contains(rewrite.nestedNet.get())))
                positions.push_back(i);
        }
        return positions;
    }

private:
    struct Run {
        NamedTensors inputs;
        NamedTensors results;
    };

    static std::vector<ValueId> valuesOf(const Subject& subject) {
        std::vector<ValueId> values;
        for (const auto& [label, value] : subject.results) values.push_back(value);
        return values;
    }

    NamedTensors resultsOf(const Subject& subject, const NamedTensors& inputs) const {
        require(!subject.results.empty(), "the net has no output that Kerf can compute");
        Executor executor(subject.graph,
                          {.options = m_options.run, .fetch = valuesOf(subject), .progress = m_progress});
        const Tensors tensors = executor.run(executor.inputsFrom(Workspace(inputs)));
        NamedTensors results;
        for (const auto& [label, value] : subject.results) results.emplace(label, tensors[results.size()]);
        return results;
    }

    /// Another size, and the other value of each switch. Nothing if the net allows neither.
    std::optional<NamedTensors> secondSample(const NamedTensors& first, const ShapeHints& hints, bool resizes) const {
        // A bound is what makes the batch of an example shape change.
        const ShapesPtr shapes =
            resizes ? inferShapes(m_source.graph, {}, {.maxBatchSize = 3}) : inferShapes(m_source.graph, hints);
        NamedTensors second = drawInputs(*shapes, {}, {.seed = 1, .grow = resizes ? 1 : 0});
        bool differs = hintsFrom(second) != hintsFrom(first);
        for (const auto& [name, tensor] : first) {
            if (tensor.dtype() != DType::Bool || tensor.size() != 1) continue;
            second[name] = Tensor::scalar(tensor.item() == 0 ? 1 : 0, DType::Bool).reshaped(tensor.dims());
            differs = true;
        }
        return differs ? std::optional(second) : std::nullopt;
    }

    /// False if the inputs could not be made or run. The first such error is kept for the user.
    bool tryRun(const std::function<std::optional<NamedTensors>()>& makeInputs, const Graph& result) {
        m_progress.report("Verifying");
        try {
            std::optional<NamedTensors> inputs = makeInputs();
            if (!inputs || !suits(result, *inputs)) return false;
            NamedTensors results = resultsOf(m_source, *inputs);
            m_runs.push_back({std::move(*inputs), std::move(results)});
            return true;
        } catch (const Error& error) {
            if (m_obstacle.empty()) m_obstacle = error.what();
            return false;
        }
    }

    void runSource(const ShapeHints& hints, const Graph& result) {
        const auto complete = [&](const NamedTensors& given) {
            return drawInputs(*inferShapes(m_source.graph, given.empty() ? hints : hintsFrom(given)), given);
        };
        for (const NamedTensors& sample : m_options.samples) {
            const bool ran = tryRun([&] { return m_gaps.empty() ? sample : complete(sample); }, result);
            // One bad sample among good ones is the user's mistake, and must not pass for a check.
            require(ran || m_runs.empty(), "a sample does not run: {}", m_obstacle);
        }
        if (!m_options.samples.empty()) return;
        NamedTensors first;
        tryRun([&] { return first = complete({}); }, result);
        if (!tryRun([&] { return secondSample(first, hints, true); }, result))
            tryRun([&] { return secondSample(first, hints, false); }, result);
        if (m_runs.empty() && m_obstacle.empty()) m_obstacle = "no inputs were drawn that both nets take";
    }

    /// Tracing lowers just the branches that a run takes.
    Records reachedNets() const {
        const Graph& graph = *m_source.graph;
        Records reached;
        for (const Run& run : m_runs) {
            Program program;
            Builder builder(program, Builder::Mode::Tracing);
            std::unordered_map<const Graph*, std::vector<std::optional<TensorType>>> traced{{&graph, {}}};
            LoweringContext context{builder, &traced};
            GraphLowering lowering(context, graph);
            for (const ValueId input : graph.inputs) {
                const auto given = run.inputs.find(graph.values[input].source);
                if (given != run.inputs.end()) lowering.bind(input, builder.constant(given->second));
            }
            for (const NodeId node : nodesFeeding(graph, valuesOf(m_source))) lowering.lower(node);
            for (const Graph* net : traced | std::views::keys) addLoopBodies(*net, reached);
        }
        return reached;
    }

    const VerifyOptions& m_options;
    const Progress& m_progress;
    std::vector<std::string> m_labels;
    Gaps m_gaps;
    Subject m_source;
    std::vector<Run> m_runs;
    std::string m_obstacle;
};

/// The first rewrite after which the net gives other answers. Any number of rewrites gives a whole net, so this
/// bisects.
Verification::Rejection findGuilty(const Verifier& verifier, const Optimization& optimization, std::string mismatch) {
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

std::string_view toString(Verification::Outcome outcome) {
    constexpr std::string_view names[] = {"passed", "partial", "not run", "failed"};
    return names[size_t(outcome)];
}

std::string toString(const Verification& verification) {
    if (verification.outcome == Outcome::Failed) return "The answers differ: " + verification.reason;
    if (verification.outcome == Outcome::NotRun) return "Not verified: " + verification.reason;
    const std::string agreed = fmt::format("{} on {} of inputs; the largest relative error is {:.2g}",
                                           verification.outcome == Outcome::Passed ? "Verified" : "Verified in part",
                                           counted(verification.runs, "set"), verification.largestError);
    return verification.reason.empty() ? agreed : agreed + ". The rest did not run: " + verification.reason;
}

Verification verifyNets(const Model& before, const Model& after, const VerifyOptions& options,
                        const Progress& progress) {
    return Verifier(before, after, options, false, progress).check(after, {});
}

VerifiedOptimization optimizeVerified(const Model& model, const OptimizeOptions& options,
                                      const VerifyOptions& verifyOptions, const Progress& progress) {
    // A pass that is wrong this often is not worth a search for each of its rewrites.
    constexpr int mostRejections = 3;
    VerifiedOptimization result{optimize(model, options, progress), {}, options};
    auto& [optimization, verification, chosen] = result;
    VerifyOptions settings = verifyOptions;
    if (settings.shapes.empty()) settings.shapes = options.shapes;
    if (std::ranges::count(options.passes, "fp16-weights", &Pass::name) > 0 && settings.tolerance == 0)
        settings.tolerance = 3e-2;
    const Verifier verifier(model, optimization.model, settings, true, progress);

    std::vector<Verification::Rejection> rejected;
    while ((verification = verifier.check(optimization.model, optimization.origins)).outcome == Outcome::Failed) {
        require(!optimization.rewrites.empty(), "the net gives other answers each time that it runs: {}",
                verification.reason);
        const Rewrite guilty = rejected.emplace_back(findGuilty(verifier, optimization, verification.reason)).rewrite;
        chosen.leftOut.insert(guilty.key);
        const auto isSamePass = [&](const Verification::Rejection& other) { return other.rewrite.pass == guilty.pass; };
        if (std::ranges::count_if(rejected, isSamePass) == mostRejections) {
            std::erase_if(chosen.passes, [&](const Pass& pass) { return pass.name == guilty.pass; });
            rejected.back().mismatch += fmt::format("; the pass {} is now off altogether", guilty.pass);
        }
        optimization = optimize(model, chosen, progress);
    }
    verification.rejected = std::move(rejected);
    verification.unverified = verifier.unverified(optimization.rewrites);
    if (verification.outcome == Outcome::Passed && !verification.unverified.empty()) {
        verification.outcome = Outcome::Partial;
        verification.reason = "these inputs do not reach every branch";
    }
    return result;
}

}  // namespace kerf
