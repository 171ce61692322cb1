#include "engine/runtime/sample_inputs.h"

#include <unordered_map>

#include "engine/base/running_job.h"
#include "engine/base/text.h"
#include "engine/graph/missing_weight.h"
#include "engine/lowering/matching.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/movement.h"
#include "engine/ops/reduce.h"
#include "engine/ops/sources.h"
#include "engine/runtime/trace.h"

namespace kerf {
namespace {

/// What the ops that read an integer input demand of it.
struct Demand {
    std::optional<Dim> indexLimit;
    std::optional<Dim> total;          ///< It holds lengths that must add up to this.
    std::optional<double> comparedTo;  ///< A switch, such as a sample rate, is tested for this value.
};

using Sizes = std::map<std::string, int64_t>;

class Sampler {
public:
    /// `sizes` settles some symbols beforehand.
    Sampler(const Shapes& shapes, const SampleOptions& options, Sizes sizes)
        : m_shapes(shapes), m_graph(*shapes.graph), m_options(options), m_sizes(std::move(sizes)) {
        findDemands();
    }

    /// The symbols whose sizes complete() had to guess.
    const Sizes& guesses() const { return m_guesses; }

    /// Of all the inputs, once their sizes are settled.
    double elements() const {
        double total = 0;
        for (const ValueId input : m_graph.inputs) {
            const TensorType* type = m_graph.values[input].weight ? nullptr : m_shapes.type(input);
            double count = type ? 1 : 0;
            for (int axis = 0; type && axis < type->rank(); ++axis) count *= double(resolve(type->shape[axis]));
            total += count;
        }
        return total;
    }

    /// A sampler for the same net, with some of the guesses changed.
    Sampler withSizes(Sizes sizes) const {
        sizes.insert(m_sizes.begin(), m_sizes.end());
        return {m_shapes, m_options, std::move(sizes)};
    }

    NamedTensors complete(NamedTensors tensors) {
        const Readers readers(m_graph);
        for (const auto& [name, tensor] : tensors) {
            const auto isNamed = [&](ValueId input) { return m_graph.values[input].source == name; };
            const auto input = std::ranges::find_if(m_graph.inputs, isNamed);
            require(input != m_graph.inputs.end(), "\"{}\" is not an input of the net", name);
            learnSizes(*input, tensor);
        }
        std::vector<ValueId> missing;
        for (const ValueId input : m_graph.inputs) {
            const Value& value = m_graph.values[input];
            if (tensors.contains(value.source) || value.weight) continue;
            if (!m_shapes.type(input) && readers.of(input).empty() && !readers.isOutput(input)) continue;
            chooseSizes(input);
            missing.push_back(input);
        }
        for (const ValueId input : missing) {
            const std::string& name = m_graph.values[input].source;
            tensors[name] = withContext(fmt::format("input \"{}\"", name), [&] { return draw(input); });
        }
        return tensors;
    }

private:
    /// Walks the program backwards, carrying demands through ops that keep the elements as they are.
    void findDemands() {
        const Program& program = m_shapes.program;
        const auto limit = [&](SlotId slot, const Dim& rows) {
            std::optional<Dim>& known = m_demands[slot].indexLimit;
            known = known ? min(*known, rows) : rows;
        };
        for (auto instruction = program.instructions.rbegin(); instruction != program.instructions.rend();
             ++instruction) {
            const auto& [op, inputs, outputs, origin] = *instruction;
            if (op.is<Gather>()) limit(inputs[1], program.type(inputs[0]).shape[op.as<Gather>()->axis]);
            if (op.is<SegmentSum>()) {
                limit(inputs[1], program.type(inputs[0]).shape[0]);
                m_demands[inputs[2]].total = program.type(inputs[1]).shape[0];
            }
            if (isFn(*instruction, Fn::Equal) && program.type(outputs[0]).elements() == 1 &&
                program.slots[inputs[1]].weight) {
                m_demands[inputs[0]].comparedTo = program.slots[inputs[1]].weight->load().item();
            }
            if ((op.traits().movesInputs == 0 && !op.is<Cast>()) || !m_demands.contains(outputs[0])) continue;
            const Demand passed = m_demands.at(outputs[0]);
            for (const SlotId input : std::span(inputs).first(op.traits().movesInputs < 0 ? inputs.size() : 1)) {
                if (passed.indexLimit) limit(input, *passed.indexLimit);
                if (passed.total) m_demands[input].total = passed.total;
                if (passed.comparedTo) m_demands[input].comparedTo = passed.comparedTo;
            }
        }
    }

    void learnSizes(ValueId input, const Tensor& tensor) {
        const TensorType* type = m_shapes.type(input);
        for (int axis = 0; type && axis < std::min(type->rank(), tensor.rank()); ++axis) {
            m_sizes.emplace(toString(type->shape[axis]), tensor.dim(axis));
        }
    }

    void chooseSizes(ValueId input) {
        const TensorType* type = m_shapes.type(input);
        const std::string& source = m_graph.values[input].source;
        const auto isOpen = [](const Dim& dim) { return std::ranges::any_of(dim.symbols(), Symbols::isFresh); };
        const bool isKnown = type && std::ranges::none_of(type->shape, isOpen);
        const auto* weight = dynamic_cast<const MissingWeight*>(m_graph.values[input].record.get());
        if (weight && !(isKnown && weight->mayBeDrawn)) throw Error(weight->message);
        require(isKnown, "nothing gives the shape of \"{}\": give it, or the init net if this is a weight", source);
        for (const Dim& dim : type->shape) {
            for (const std::string& name : dim.symbols()) {
                const bool isSequence = m_shapes.dimType(Dim::symbol(name)) == DimType::FeatureMaxDefault;
                if (m_sizes.emplace(name, sizeFor(name)).second && isSequence && !dim.bound())
                    m_guesses[name] = m_sizes[name];
            }
        }
    }

    int64_t sizeFor(const std::string& symbol) const {
        const auto found = m_shapes.symbolTypes.find(symbol);
        const DimType role = found == m_shapes.symbolTypes.end() ? DimType::Unknown : found->second;
        if (role == DimType::Unknown) return 224 + 32 * m_options.grow;  // An image, which strides must divide.
        const int64_t bound = role == DimType::Batch ? m_shapes.spec.maxBatchSize : m_shapes.spec.maxSeqSize;
        if (bound > 0) return std::max<int64_t>(bound - m_options.grow, 1);
        return (role == DimType::Batch ? 1 : 16) + m_options.grow;
    }

    int64_t resolve(const Dim& dim) const {
        return dim
            .substituted([&](const std::string& name) { return Dim(m_sizes.contains(name) ? m_sizes.at(name) : 1); })
            .value();
    }

    /// Steps that any recurrent input has, whichever of its first two axes is time.
    int64_t shortestSequence() const {
        for (const ValueId input : m_graph.inputs) {
            const TensorType* type = m_shapes.type(input);
            if (type && type->rank() >= 2) return std::min(resolve(type->shape[0]), resolve(type->shape[1]));
        }
        return 1;
    }

    Tensor draw(ValueId input) {
        RunningJob::checkCancelled();
        const TensorType& type = *m_shapes.type(input);
        require(elementSize(type.dtype) > 0, "Kerf cannot draw {} tensors", type.dtype);
        const std::string name = lowercase(m_graph.values[input].source);
        Shape shape;
        for (const Dim& dim : type.shape) shape.emplace_back(resolve(dim));
        const bool isMask = name.find("mask") != std::string::npos;
        const Tensor random =
            Op(Random{shape, isFloat(type.dtype), m_options.seed * 1'000'003 + input}).evaluate({})[0];
        if (isFloat(type.dtype) && !isMask) return random.cast(type.dtype);

        const Demand& demand = m_demands[m_shapes.slots[input]];
        const int64_t typeLimit =
            type.dtype == DType::Bool ? 2 : int64_t{1} << std::min(elementBits(type.dtype) - 1, 31);
        const int64_t limit = std::min(typeLimit, demand.indexLimit              ? resolve(*demand.indexLimit)
                                                  : elementBits(type.dtype) == 8 ? 128
                                                                                 : 2);
        std::optional<int64_t> fixed;
        if (demand.comparedTo) fixed = Tensor::scalar(*demand.comparedTo, DType::Float64).toInts()[0];
        if (isMask && !demand.indexLimit) fixed = 1;
        if (name.find("len") != std::string::npos && !demand.indexLimit) fixed = shortestSequence();
        const int64_t total = demand.total ? resolve(*demand.total) : 0;
        const Tensor drawn(DType::Int64, random.dims());
        const std::span<int64_t> values = drawn.span<int64_t>();
        for (int64_t i = 0; i < random.size(); ++i) {
            values[i] = demand.total ? total / random.size() + (i < total % random.size())
                                     : fixed.value_or(int64_t(double(random.data<float>()[i]) * double(limit)));
        }
        return drawn.cast(type.dtype);
    }

    const Shapes& m_shapes;
    const Graph& m_graph;
    SampleOptions m_options;
    std::unordered_map<SlotId, Demand> m_demands;
    Sizes m_sizes;
    Sizes m_guesses;
};

bool traces(const Graph& graph, const NamedTensors& tensors) {
    const Executor::Setup setup{.schedule = scheduleOn(graph, nullptr), .fetch = graph.outputs};
    Tensors inputs;
    for (const ValueId input : argumentsOf(graph, setup)) {
        const auto found = tensors.find(graph.values[input].source);
        inputs.push_back(found == tensors.end() ? Tensor() : found->second);
    }
    try {
        return traceNet(graph, setup, inputs, nullptr) != nullptr;
    } catch (const Error&) {
        return false;
    }
}

/// Other sizes to try, those that change the fewest guesses first. Files often leave open a size that must be a batch,
/// the sum of two others, or a whole window of samples.
std::vector<Sizes> alternativesTo(const Sizes& guesses, size_t most) {
    std::vector<std::pair<int, Sizes>> choices{{0, guesses}};
    for (const auto& [symbol, guess] : guesses) {
        for (size_t i = 0, count = choices.size(); i < count && choices.size() < 16 * most; ++i) {
            for (const int64_t size : {int64_t{1}, 2 * guess, int64_t{256}, int64_t{512}}) {
                choices.push_back(choices[i]);
                ++choices.back().first;
                choices.back().second[symbol] = size;
            }
        }
    }
    std::ranges::stable_sort(choices, {}, [](const auto& choice) { return choice.first; });
    std::vector<Sizes> alternatives;
    for (size_t i = 1; i < std::min(choices.size(), most); ++i) alternatives.push_back(choices[i].second);
    return alternatives;
}

}  // namespace

NamedTensors drawInputs(const Shapes& shapes, NamedTensors given, const SampleOptions& options) {
    const NamedTensors fixed = std::move(given);
    Sampler sampler(shapes, options, {});
    NamedTensors first = sampler.complete(fixed);
    if (sampler.guesses().empty() || traces(*shapes.graph, first)) return first;
    // A net that fails at every size must not take long to say so.
    constexpr size_t mostNodesTraced = 50'000;
    // Larger sizes multiply where an input has several.
    const double mostElements = std::max(32 * sampler.elements(), 1e6);
    for (const Sizes& sizes :
         alternativesTo(sampler.guesses(), std::min<size_t>(48, mostNodesTraced / (shapes.graph->nodes.size() + 1)))) {
        Sampler retry = sampler.withSizes(sizes);
        if (retry.elements() > mostElements) continue;
        NamedTensors other = retry.complete(fixed);
        if (traces(*shapes.graph, other)) return other;
    }
    return first;
}

ShapeHints hintsFrom(const NamedTensors& tensors) {
    ShapeHints hints;
    for (const auto& [name, tensor] : tensors) hints.emplace(name, tensor.type());
    return hints;
}

}  // namespace kerf
