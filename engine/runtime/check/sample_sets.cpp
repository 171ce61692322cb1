#include "engine/runtime/check/sample_sets.h"

#include <ranges>
#include <set>

#include "engine/ir/graph/weights.h"

namespace kerf {
namespace {

using Role = SampleSet::Role;
using Labels = std::map<std::string, std::string>;

bool isScalarBool(const Tensor& tensor) { return tensor.dtype() == DType::Bool && tensor.size() == 1; }

bool hasFixedInputs(const Shapes& shapes) {
    return std::ranges::all_of(shapes.graph->inputs, [&](ValueId input) {
        return !shapes.type(input) || isConstant(shapes.type(input)->shape);
    });
}

/// The choices of sizes for a net's dynamic dims that start from one that works.
class SizeChoices {
public:
    SizeChoices(const Shapes& shapes, DimSizes sizes)
        : m_shapes(shapes), m_sizes(std::move(sizes)), m_labels(dimLabelsOf(shapes)) {
        // The length of a cache of rank 4 may be mistaken for the side of an image.
        for (const DimType role : {DimType::FeatureMaxDefault, DimType::Unknown}) {
            if (m_sequences.size() >= 3) break;
            for (const auto& [symbol, size] : m_sizes) {
                if (shapes.dimType(Dim::symbol(symbol)) == role) m_sequences[labelOf(symbol)] = size;
            }
        }
        // A mask is as long as the cache and the new tokens together.
        for (const auto& [label, size] : m_sequences) {
            if (m_sequences.size() == 3 && size == sumOfOthers(m_sizes, label)) m_sum = label;
        }
    }

    /// Those most likely to expose an error come first. A net may need dims to be equal, or one to be the sum of two
    /// others.
    std::vector<DimSizes> distinct() const {
        std::vector<DimSizes> choices;
        const auto add = [&](const DimSizes& sizes) {
            if (std::ranges::count(choices, sizes) == 0) choices.push_back(sizes);
        };
        add(withSum(spread(false), m_sum));
        add(withSum(spread(true), m_sum));
        for (const std::string& label : m_sequences | std::views::keys) {
            if (m_sequences.size() == 3) add(withSum(spread(true), label));
        }
        add(m_sizes);
        return choices;
    }

    /// For each label, the sizes with that dim at 0. Those that leave an output some elements come first.
    std::vector<std::pair<std::string, DimSizes>> empty() const {
        std::map<std::string, DimSizes> byLabel;
        for (const std::string& symbol : m_sizes | std::views::keys) {
            if (labelOf(symbol) != m_sum) byLabel.emplace(labelOf(symbol), m_sizes).first->second[symbol] = 0;
        }
        std::vector<std::pair<std::string, DimSizes>> choices;
        for (const auto& [label, sizes] : byLabel) choices.emplace_back(label, withSum(sizes, m_sum));
        std::ranges::stable_partition(choices, [&](const auto& choice) { return fillsOutputs(choice.second); });
        return choices;
    }

    bool fillsOutputs(const DimSizes& sizes) const {
        return std::ranges::all_of(m_shapes.graph->outputs, [&](ValueId output) {
            const TensorType* type = m_shapes.type(output);
            return !type || elementsOf(*type, sizes) > 0;
        });
    }

private:
    const std::string& labelOf(const std::string& symbol) const {
        const auto found = m_labels.find(symbol);
        return found == m_labels.end() ? symbol : found->second;
    }

    int64_t sumOfOthers(const DimSizes& sizes, const std::string& total) const {
        std::map<std::string, int64_t> terms;
        for (const auto& [symbol, size] : sizes) {
            if (labelOf(symbol) != total && m_sequences.contains(labelOf(symbol))) terms[labelOf(symbol)] = size;
        }
        int64_t sum = 0;
        for (const int64_t size : terms | std::views::values) sum += size;
        return sum;
    }

    DimSizes withSum(DimSizes sizes, const std::string& total) const {
        const int64_t sum = sumOfOthers(sizes, total);
        for (auto& [symbol, size] : sizes) size = labelOf(symbol) == total ? sum : size;
        return sizes;
    }

    /// Gives each symbol, or each label, a size of its own, as long as that stays near the one it had.
    DimSizes spread(bool byLabel) const {
        DimSizes sizes = m_sizes;
        std::map<std::string, int64_t> chosen;
        std::set<int64_t> taken;
        for (auto& [symbol, size] : sizes) {
            const auto [entry, isNew] = chosen.emplace(byLabel ? labelOf(symbol) : symbol, size);
            // The strides of a net must still divide an image.
            const int64_t step = size % 32 == 0 ? 32 : size % 8 == 0 ? 8 : 1;
            const int64_t change = size >= 256 ? -step : step;
            for (int tries = 0; isNew && tries < 6 && !taken.insert(entry->second).second; ++tries)
                entry->second += change;
            size = entry->second;
        }
        return sizes;
    }

    const Shapes& m_shapes;
    DimSizes m_sizes;
    Labels m_labels;
    std::map<std::string, int64_t> m_sequences;  ///< By label.
    std::string m_sum;                           ///< The label of the sequence that is as long as the others together.
};

}  // namespace

SampleSets::SampleSets(GraphPtr graph, const SampleRequest& request, Runner run)
    : m_graph(std::move(graph)), m_request(request), m_run(std::move(run)) {}

bool SampleSets::tryRun(SampleSet set) {
    const NamedTensors inputs = set.inputs;
    if (!m_run(std::move(set))) return false;
    if (!m_firstThatRan) m_firstThatRan = inputs;
    return true;
}

bool SampleSets::tryDrawn(const Shapes& shapes, const SampleOptions& options, Role role, std::string description) {
    NamedTensors inputs;
    try {
        inputs = drawInputs(shapes, {}, options);
    } catch (const Error&) {
        return false;
    }
    for (const auto& [name, tensor] : m_first) {
        if (isScalarBool(tensor))
            inputs[name] = Tensor::scalar(tensor.item() == 0 ? 1 : 0, DType::Bool).reshaped(tensor.dims());
    }
    const bool isNew =
        hintsFrom(inputs) != hintsFrom(m_first) || std::ranges::any_of(m_first | std::views::values, isScalarBool);
    return isNew && tryRun({std::move(inputs), role, std::move(description)});
}

void SampleSets::runUsual() {
    const std::vector<NamedTensors>& samples = m_request.samples;
    for (size_t i = 0; i < samples.size(); ++i)
        tryRun({samples[i], Role::Given, samples.size() > 1 ? fmt::format("sample {}", i + 1) : ""});
    if (!samples.empty()) return;

    const ShapesPtr shapes = inferShapes(m_graph, m_request.shapes, m_request.bounds);
    try {
        m_first = drawInputs(*shapes);
    } catch (const Error& error) {
        m_drawingError = error.what();
        return;
    }
    const bool isGiven = !m_request.shapes.empty() && hasFixedInputs(*shapes);
    if (tryRun({m_first, isGiven ? Role::Given : Role::Main}) || !isGiven) runOtherSizes(Role::Extra);
}

void SampleSets::runOtherSizes(Role role) {
    // A hint is only one size among those that the net takes, unless nothing else gives the input a shape.
    ShapeHints hints;
    for (const ValueId input : m_graph->inputs) {
        const Value& value = m_graph->values[input];
        const auto hint = m_request.shapes.find(value.source);
        if (hint != m_request.shapes.end() && (!value.declared || !isConstant(hint->second.shape))) hints.insert(*hint);
    }
    // A bound is what makes the batch of an example shape change.
    const ShapesPtr shapes =
        inferShapes(m_graph, hints, {.maxBatchSize = 3, .maxSeqSize = m_request.bounds.maxSeqSize});
    SampleOptions options{.seed = 1, .grow = 1, .padsMasks = true};
    DimSizes start;
    try {
        start = chooseSizes(*shapes, options);
    } catch (const Error&) {
        start.clear();  // Only the hints gave some input a shape.
    }
    for (const DimSizes& sizes : SizeChoices(*shapes, start).distinct()) {
        options.sizes = sizes;
        if (!tryDrawn(*shapes, options, role, "drawn inputs of another size")) continue;
        if (role == Role::Extra) runEmptyDims(*shapes, sizes);
        return;
    }
    if (std::ranges::any_of(m_first | std::views::values, isScalarBool))
        tryDrawn(*inferShapes(m_graph, hintsFrom(m_first)), {.seed = 1}, role, "drawn inputs with each switch flipped");
}

void SampleSets::runEmptyDims(const Shapes& shapes, const DimSizes& sizes) {
    // Every run reads all the weights, so a large net gets only the case that matters most: an empty cache.
    const bool isLarge = weightBytesOf(*m_graph) > 16'000'000 || m_graph->nodes.size() > 2000;
    const SizeChoices choices(shapes, sizes);
    for (const auto& [label, emptied] : choices.empty() | std::views::take(4)) {
        if (isLarge && !choices.fillsOutputs(emptied)) return;
        const std::string description = fmt::format("drawn inputs with {} = 0", label);
        if (tryDrawn(shapes, {.seed = 2, .sizes = emptied}, Role::Extra, description) && isLarge) return;
    }
}

void SampleSets::runRetries(const std::function<bool()>& needsMore) {
    constexpr std::pair<SampleOptions::Values, const char*> kinds[] = {
        {{true, 0.99F, 0.01F}, "from 0 to 1"},
        {{false, 4, 0}, "4 times as large as usual"},
        {{false, 32, 0}, "32 times as large as usual"},
        {{true, 254, 1}, "from 1 to 255"},
        {{false, 0.01F, 0}, "a hundredth as large as usual"}};
    if (!m_firstThatRan || !needsMore()) return;
    const NamedTensors taken = *m_firstThatRan;
    // The user's integers, and their values for inputs with defaults, may be the only ones that make sense.
    NamedTensors kept;
    for (const ValueId input : m_request.samples.empty() ? std::span<const ValueId>() : m_graph->inputs) {
        const auto given = taken.find(m_graph->values[input].source);
        if (given != taken.end() && (!isFloat(given->second.dtype()) || m_graph->values[input].weight))
            kept.insert(*given);
    }
    if (!m_request.samples.empty()) runOtherSizes(Role::Retry);
    const ShapesPtr shapes = inferShapes(m_graph, hintsFrom(taken));
    uint64_t seed = 3;
    for (const auto& [values, description] : kinds) {
        if (!needsMore()) return;
        NamedTensors inputs;
        try {
            inputs = drawInputs(*shapes, kept, {.seed = seed++, .values = values, .padsMasks = true});
        } catch (const Error&) {
            return;
        }
        tryRun({std::move(inputs), Role::Retry, fmt::format("drawn inputs {}", description)});
    }
}

}  // namespace kerf
