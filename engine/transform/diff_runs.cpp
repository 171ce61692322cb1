#include "engine/transform/diff_runs.h"

#include <unordered_map>

#include "engine/transform/given_inputs.h"
#include "engine/transform/op_matching.h"

namespace kerf {
namespace {

using Outcome = Verdict::Outcome;

/// For each value of the first net, the one of the second that should be the same.
std::vector<ValueId> counterparts(const Graph& a, const Graph& b, const NetDiff* structure) {
    std::vector<ValueId> matches(a.values.size(), noValue);
    if (!structure) {
        for (size_t value = 0; value < matches.size(); ++value) matches[value] = ValueId(value);
        return matches;
    }
    // A rewritten Caffe2 net is saved under its SSA names, which then are the names in its file.
    std::unordered_map<std::string_view, ValueId> named;
    for (const auto name : {&Value::source, &Value::name}) {
        for (size_t value = 0; value < b.values.size(); ++value) named[b.values[value].*name] = ValueId(value);
    }
    const auto withSameName = [&](const Value& value) {
        if (named.contains(value.name)) return named.at(value.name);
        const auto found = named.find(value.source);
        return found != named.end() && b.values[found->second].name == value.source &&
                       value.source != b.values[found->second].source
                   ? found->second
                   : noValue;
    };
    int pairs = 0;
    int sameNames = 0;
    for (size_t id = 0; id < a.nodes.size(); ++id) {
        if (structure->afterOf[id] == noNode) continue;
        const std::vector<ValueId>& first = a.nodes[id].outputs;
        const std::vector<ValueId>& second = b.nodes[structure->afterOf[id]].outputs;
        for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
            if (first[i] == noValue || second[i] == noValue) continue;
            matches[first[i]] = second[i];
            ++pairs;
            sameNames += withSameName(a.values[first[i]]) == second[i] ? 1 : 0;
        }
    }
    // Where the nets share their names, those match better than the structure does: a Conv with a BatchNorm folded into
    // it computes the BatchNorm's output.
    if (sameNames * 4 > pairs) {
        std::ranges::transform(a.values, matches.begin(), withSameName);
    }
    const std::vector<int> outputs = pairUp(a, a.outputs, b, b.outputs);
    std::vector<bool> isPairedOutput(b.values.size());
    for (const int position : outputs) {
        if (position >= 0) isPairedOutput[b.outputs[position]] = true;
    }
    std::ranges::replace_if(matches, [&](ValueId match) { return match != noValue && isPairedOutput[match]; }, noValue);
    for (size_t i = 0; i < outputs.size(); ++i) {
        if (outputs[i] >= 0) matches[a.outputs[i]] = b.outputs[outputs[i]];
    }
    return matches;
}

/// By ValueId: a run of the net makes it, and it is an array.
std::vector<bool> computedValues(const Shapes& shapes) {
    const Graph& graph = *shapes.graph;
    std::vector<bool> isComputed(graph.values.size());
    const auto mark = [&](ValueId value) {
        isComputed[value] = !shapes.type(value) || elementSize(shapes.type(value)->dtype) > 0;
    };
    std::ranges::for_each(graph.outputs, mark);
    for (const NodeId node : nodesFeeding(graph, graph.outputs)) std::ranges::for_each(graph.nodes[node].reads(), mark);
    return isComputed;
}

bool hasNarrowWeights(const Graph& graph) {
    return std::ranges::any_of(
        graph.values, [](const Value& value) { return value.weight && isNarrowFloat(value.weight->type().dtype); });
}

/// Which input of the second net takes each of the first's.
class InputPairs {
public:
    InputPairs(const Graph& a, const Graph& b) {
        const std::vector<int> positions = pairUp(a, a.inputs, b, b.inputs);
        for (size_t i = 0; i < positions.size(); ++i) {
            if (positions[i] >= 0) m_pairs.emplace_back(&a.values[a.inputs[i]], &b.values[b.inputs[positions[i]]]);
        }
    }

    NamedTensors forSecond(const NamedTensors& inputs) const {
        NamedTensors renamed;
        for (const auto& [first, second] : m_pairs) {
            const auto given = inputs.find(first->source);
            if (given != inputs.end())
                renamed[second->source] = given->second.cast(typeFor(*second, given->second.dtype()));
        }
        return renamed;
    }

    ShapeHints forSecond(const ShapeHints& hints) const {
        ShapeHints renamed;
        for (const auto& [first, second] : m_pairs) {
            const auto given = hints.find(first->source);
            if (given != hints.end())
                renamed[second->source] = given->second.withDType(typeFor(*second, given->second.dtype));
        }
        return renamed;
    }

    /// The shapes that the second net fixes and the first leaves open.
    ShapeHints fixedBySecond() const {
        const auto isFixed = [](const Value& input) {
            return input.declared && !input.declaredIsExample && isConstant(input.declared->shape);
        };
        ShapeHints hints;
        for (const auto& [first, second] : m_pairs) {
            if (isFixed(*second) && !isFixed(*first) && !first->weight)
                hints[first->source] = second->declared->withDType(DType::Unknown);
        }
        return hints;
    }

private:
    static DType typeFor(const Value& input, DType given) {
        const DType own = input.declared ? input.declared->dtype : input.declaredDType;
        return isFloat(own) && isFloat(given) ? own : given;
    }

    std::vector<std::pair<const Value*, const Value*>> m_pairs;
};

}  // namespace

std::string toString(const RunDiff& diff) {
    const Verdict& verdict = diff.verdict;
    if (verdict.outcome == Outcome::Failed) return verdict.reason;
    return verdict.outcome == Outcome::Passed ? "Every tensor that the two share agrees" : toString(verdict);
}

RunDiff diffRuns(const RunSide& before, const RunSide& after, const NetDiff* structure, SampleRequest request,
                 double tolerance, const Progress& progress) {
    const Graph& a = *before.graph;
    const Graph& b = *after.graph;
    const InputPairs inputPairs(a, b);
    request.shapes.merge(inputPairs.fixedBySecond());
    const ShapeHints hints = request.samples.empty() ? request.shapes : hintsFrom(request.samples[0]);
    const ShapesPtr firstShapes = inferShapes(before.graph, hints, {}, progress);
    const ShapesPtr secondShapes = inferShapes(after.graph, inputPairs.forSecond(hints), {}, progress);

    const std::vector<ValueId> matches = counterparts(a, b, structure);
    const std::vector<bool> inFirst = computedValues(*firstShapes);
    const std::vector<bool> inSecond = computedValues(*secondShapes);
    Reference::Setup setup{.net = before, .request = std::move(request)};
    std::vector<ValueId> second;
    for (const Node& node : a.nodes) {
        for (const ValueId value : node.outputs) {
            if (value == noValue || matches[value] == noValue || !inFirst[value] || !inSecond[matches[value]]) continue;
            setup.inner.push_back(value);
            second.push_back(matches[value]);
        }
    }
    const std::vector<ValueId> first = setup.inner;
    require(!first.empty(), "the nets have no tensor in common");
    std::ranges::copy_if(a.outputs, std::back_inserter(setup.results),
                         [&](ValueId output) { return matches[output] != noValue; });
    if (setup.results.empty()) setup.results = {first.back()};
    for (const OpChange& change : structure ? structure->changes : std::span<const OpChange>()) {
        if (change.before != noNode) setup.changed.push_back(change.before);
    }
    setup.accepts = [&](const NamedTensors& inputs) {
        return hasDeclaredSizes(b, inputPairs.forSecond(hintsFrom(inputs)));
    };

    const Precision precision = std::max(before.options.precision, after.options.precision);
    const std::vector<double> firstTolerances = netTolerances(*firstShapes, precision);
    const std::vector<double> secondTolerances = netTolerances(*secondShapes, precision);
    const double forWeights = hasNarrowWeights(a) != hasNarrowWeights(b) ? netTolerance(DType::Float16) : 0;
    const auto toleranceOf = [&](ValueId value) {
        return tolerance > 0 ? tolerance
                             : std::max({firstTolerances[value], secondTolerances[matches[value]], forWeights});
    };

    Reference reference(std::move(setup), progress);
    RunDiff diff;
    double largestError = 0;
    std::string mismatch;
    reference.run([&](const Reference::Run& run) {
        const Tensors actual = withContext("the second net" + run.where(), [&] {
            return after.run(inputPairs.forSecond(run.sample.inputs), second, progress);
        });
        const std::vector<Comparison> comparisons =
            reference.compare(run, first, actual, toleranceOf, CompareUntil::FirstMismatch);
        largestError = std::max(largestError, std::ranges::max(comparisons, {}, &Comparison::error).error);
        if (comparisons.back().mismatch.empty()) return true;
        diff.divergence = {first[comparisons.size() - 1], second[comparisons.size() - 1]};
        const Value& value = a.values[diff.divergence->before];
        mismatch = fmt::format("They part at \"{}\", which {} makes: the second {}{}", value.name,
                               a.describe(value.producer), comparisons.back().mismatch, run.where());
        return false;
    });
    diff.verdict = reference.verdict();
    require(reference.hasRun(), "the first net: {}", diff.verdict.reason);
    require(reference.givenFailure().empty(), "the first net: {}", reference.givenFailure());
    diff.verdict.largestError = largestError;
    if (diff.divergence) diff.verdict = {Outcome::Failed, diff.verdict.runs, largestError, mismatch};
    return diff;
}

}  // namespace kerf
