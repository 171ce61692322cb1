#include "engine/runtime/check/reference.h"

#include <cmath>
#include <random>

#include "engine/base/text.h"
#include "engine/runtime/check/deviation.h"

namespace kerf {
namespace {

using Outcome = Verdict::Outcome;
using Role = SampleSet::Role;

Tensor perturbed(const Tensor& tensor, double amount, uint64_t seed) {
    constexpr int64_t blockSize = 1024;
    const Tensor result(tensor.dtype(), tensor.dims());
    std::mt19937 random(seed);
    double block[blockSize];
    for (int64_t start = 0; start < tensor.size(); start += blockSize) {
        const int64_t count = std::min(blockSize, tensor.size() - start);
        const int64_t offset = start * elementSize(tensor.dtype());
        convertElements(tensor.raw() + offset, tensor.dtype(), block, DType::Float64, count);
        for (double& value : std::span(block, count)) {
            // Masks, exponents and counts are exact.
            const bool isExact = std::abs(value) <= 8 && value == std::trunc(value);
            if (!isExact) value *= 1 + amount * 0x1p-31 * int32_t(random());
        }
        convertElements(block, DType::Float64, result.raw() + offset, tensor.dtype(), count);
    }
    return result;
}

GraphPtr withPerturbedWeights(const Graph& source, int64_t minElements, double amount, uint64_t seed) {
    const auto graph = std::make_shared<Graph>(source);
    for (Value& value : graph->values) {
        const WeightPtr weight = value.weight;
        if (!weight || !isFloat(weight->type().dtype) || weight->type().elements().value() < minElements) continue;
        value.weight = std::make_shared<Weight>(
            weight->type(), [weight, amount, own = ++seed] { return perturbed(weight->load(), amount, own); });
    }
    return graph;
}

}  // namespace

Tensors RunSide::run(const NamedTensors& inputs, std::vector<ValueId> fetch, const Progress& progress) const {
    try {
        Executor executor(graph,
                          {.schedule = schedule, .options = options, .fetch = std::move(fetch), .progress = progress});
        return executor.run(executor.inputsFrom(Workspace(inputs)));
    } catch (const std::bad_alloc&) {
        fail("out of memory");
    }
}

std::string_view toString(Verdict::Outcome outcome) {
    constexpr std::string_view names[] = {"passed", "partial", "not run", "failed"};
    return names[size_t(outcome)];
}

std::string toString(const Verdict& verdict) {
    if (verdict.outcome == Outcome::Failed) return "The answers differ: " + verdict.reason;
    if (verdict.outcome == Outcome::NotRun) return "Not verified: " + verdict.reason;
    const std::string agreed = fmt::format("on {} of inputs; the largest relative error is {:.2g}",
                                           counted(verdict.runs, "set"), verdict.largestError);
    return verdict.outcome == Outcome::Passed
               ? "Verified " + agreed
               : fmt::format("Verified in part {}. The rest is not verified: {}", agreed, verdict.reason);
}

bool isOutOfMemory(std::string_view message) {
    // Each layer that adds its context makes a plain Error again, so only the message tells.
    return message.find("out of memory") != std::string_view::npos || message.ends_with("more memory than there is");
}

std::string asOutOfMemory(std::string_view message) {
    return message.starts_with("out of memory") ? std::string(message) : fmt::format("out of memory ({})", message);
}

void Reference::fetchInto(Run& run) {
    if (!m_hasRun) {
        m_shapes = inferShapes(m_setup.net.graph, hintsFrom(run.sample.inputs), {}, m_progress);
        m_evidence.emplace(m_shapes, m_setup.results);
    }
    const auto fetch = [&](std::vector<ValueId> values) {
        values.insert(values.end(), m_setup.inner.begin(), m_setup.inner.end());
        values.insert(values.end(), m_setup.results.begin(), m_setup.results.end());
        std::ranges::sort(values);
        values.erase(std::ranges::unique(values).begin(), values.end());
        const Tensors tensors = m_setup.net.run(run.sample.inputs, values, m_progress);
        for (size_t i = 0; i < values.size(); ++i) run.values.emplace(values[i], tensors[i]);
    };
    try {
        fetch(m_evidence->innerTensors());
    } catch (const Error&) {
        if (run.sample.role == Role::Extra || run.sample.role == Role::Retry) throw;
        fetch({});  // The results may not need the inner tensor that failed.
    }
}

std::optional<Reference::Run> Reference::tryRun(SampleSet sample) {
    m_progress.report("Verifying");
    if (sample.role != Role::Given && m_setup.accepts && !m_setup.accepts(sample.inputs)) return std::nullopt;
    Run run{std::move(sample)};
    try {
        fetchInto(run);
    } catch (const Error& error) {
        const std::string message = isOutOfMemory(error.what()) ? asOutOfMemory(error.what()) : error.what();
        if (m_firstError.empty()) m_firstError = message;
        if (run.sample.role == Role::Given && m_givenFailure.empty())
            m_givenFailure = run.sample.description.empty() ? message : run.sample.description + ": " + message;
        return std::nullopt;
    }
    m_hasRun = true;
    return run;
}

Tensors Reference::runPerturbed(const Run& run, std::vector<ValueId> fetch, double amount, uint64_t attempt) const {
    uint64_t seed = attempt << 24;
    NamedTensors inputs = run.sample.inputs;
    for (auto& [name, tensor] : inputs) {
        if (isFloat(tensor.dtype())) tensor = perturbed(tensor, amount, ++seed);
    }
    RunSide net = m_setup.net;
    // Small weights may decide shapes, as the scales of a Resize do, so only every other run changes them.
    net.graph = withPerturbedWeights(*net.graph, attempt % 2 == 0 ? 16 : 1, amount, seed);
    return net.run(inputs, std::move(fetch), m_progress);
}

bool Reference::isStable(const Run& run) const {
    const std::vector<double> tolerances = netTolerances(*m_shapes, m_setup.net.options.precision);
    const double tolerance = std::ranges::max(tolerances);
    try {
        const Tensors moved = runPerturbed(run, m_setup.results, tolerance / 1000, 0);
        return std::ranges::equal(moved, m_setup.results, [&](const Tensor& tensor, ValueId result) {
            if (elementSize(tensor.dtype()) == 0) return true;
            return deviationOf(tensor, run.values.at(result)).relative <= (isFloat(tensor.dtype()) ? tolerance : 0);
        });
    } catch (const Error&) {
        return false;
    }
}

void Reference::run(const std::function<bool(Run)>& onRun) {
    bool continues = true;
    SampleSets sets(m_setup.net.graph, m_setup.request, [&](SampleSet sample) {
        if (!continues) return true;
        std::optional<Run> run = tryRun(std::move(sample));
        if (!run) return false;
        Evidence evidence = *m_evidence;
        bool addsEvidence = false;
        for (const auto& [value, tensor] : run->values) addsEvidence = evidence.add(value, tensor) || addsEvidence;
        if (run->sample.role == Role::Retry && !(addsEvidence && isStable(*run))) return true;
        m_evidence.emplace(std::move(evidence));
        const auto isEmpty = [&](ValueId result) { return run->values.at(result).size() == 0; };
        if (run->sample.role != Role::Extra || !std::ranges::all_of(m_setup.results, isEmpty)) ++m_runs;
        continues = onRun(std::move(*run));
        return true;
    });
    sets.runUsual();
    if (!sets.drawingError().empty()) m_firstError = sets.drawingError();
    sets.runRetries([&] { return continues && m_givenFailure.empty() && needsMoreInputs(); });
}

std::vector<Comparison> Reference::compare(const Run& run, std::span<const ValueId> values, const Tensors& actual,
                                           const std::function<double(ValueId)>& toleranceOf,
                                           CompareUntil until) const {
    std::vector<TensorPair> pairs;
    for (size_t i = 0; i < values.size(); ++i)
        pairs.push_back({actual[i], run.values.at(values[i]), toleranceOf(values[i])});
    const auto perturbedRun = [&](std::span<const size_t> positions, double amount, uint64_t attempt) {
        std::vector<ValueId> fetch;
        for (const size_t position : positions) fetch.push_back(values[position]);
        return runPerturbed(run, std::move(fetch), amount, attempt);
    };
    return compareTensors(pairs, perturbedRun, until);
}

Evidence::Coverage Reference::coverage(std::span<const ValueId> others) const {
    std::vector<ValueId> compared(others.begin(), others.end());
    compared.insert(compared.end(), m_setup.inner.begin(), m_setup.inner.end());
    compared.insert(compared.end(), m_setup.results.begin(), m_setup.results.end());
    return m_evidence->coverage(compared);
}

std::string Reference::coverageGap(const Evidence::Coverage& coverage) const {
    for (const ValueId result : m_setup.results) {
        if (coverage.hiddenBy[result] != noValue) return m_evidence->explain(result, coverage);
    }
    for (const NodeId node : m_setup.changed) {
        if (coverage.isUnchecked[node]) return m_evidence->explain(node, coverage);
    }
    // Nets do have inner tensors that are constant by design, but none that is all NaN.
    const Graph& graph = *m_setup.net.graph;
    for (size_t id = 0; id < graph.values.size(); ++id) {
        const NodeId producer = graph.values[id].producer;
        if (producer != noNode && coverage.isUnchecked[producer] && m_evidence->isAlwaysNotFinite(ValueId(id)))
            return m_evidence->explain(ValueId(id), coverage);
    }
    return {};
}

bool Reference::needsMoreInputs() const {
    const auto hasNan = [&](ValueId result) { return m_evidence->alwaysHasNan(result); };
    return std::ranges::any_of(m_setup.results, hasNan) || !coverageGap(coverage()).empty();
}

Verdict Reference::verdict(std::span<const ValueId> others) const {
    if (!m_hasRun) return {.reason = m_firstError.empty() ? "no inputs were drawn that both nets take" : m_firstError};
    const Evidence::Coverage covered = coverage(others);
    const auto isInformative = [&](ValueId value) { return covered.hiddenBy[value] == noValue; };
    const bool showsAnything = std::ranges::any_of(m_setup.results, isInformative) ||
                               std::ranges::any_of(m_setup.inner, isInformative) ||
                               std::ranges::any_of(others, isInformative);
    std::string reason = coverageGap(covered);
    const Outcome outcome = reason.empty() ? Outcome::Passed : showsAnything ? Outcome::Partial : Outcome::NotRun;
    return {.outcome = outcome, .runs = m_runs, .reason = std::move(reason)};
}

}  // namespace kerf
