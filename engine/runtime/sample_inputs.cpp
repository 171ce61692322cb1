#include "engine/runtime/sample_inputs.h"

#include <unordered_map>

#include "engine/base/running_job.h"
#include "engine/base/text.h"
#include "engine/ir/graph/missing_weight.h"
#include "engine/ir/ops/elementwise.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/reduce.h"
#include "engine/ir/ops/sources.h"
#include "engine/ir/patterns/matching.h"
#include "engine/runtime/trace.h"

namespace kerf {
namespace {

/// What the ops that read an integer input demand of it.
struct Demand {
    std::optional<Dim> indexLimit;
    std::optional<Dim> total;          ///< It holds lengths that must add up to this.
    std::optional<double> comparedTo;  ///< A switch, such as a sample rate, is tested for this value.
};

Dim atSizes(const Dim& dim, const DimSizes& sizes) {
    return dim.substituted([&](const std::string& name) { return Dim(sizes.contains(name) ? sizes.at(name) : 1); });
}

class Sampler {
public:
    /// `sizes` settles some symbols beforehand.
    Sampler(const Shapes& shapes, const SampleOptions& options, DimSizes sizes)
        : m_shapes(shapes), m_graph(*shapes.graph), m_options(options), m_sizes(std::move(sizes)) {
        findDemands();
    }

    const DimSizes& sizes() const { return m_sizes; }
    /// The symbols whose sizes settle() had to guess.
    const DimSizes& guesses() const { return m_guesses; }

    /// Of all the inputs, once their sizes are settled.
    double elements() const {
        double total = 0;
        for (const ValueId input : m_graph.inputs) {
            const TensorType* type = m_graph.values[input].weight ? nullptr : m_shapes.type(input);
            total += type ? elementsOf(*type, m_sizes) : 0;
        }
        return total;
    }

    /// A sampler for the same net, with some of the guesses changed.
    Sampler withSizes(DimSizes sizes) const {
        sizes.insert(m_sizes.begin(), m_sizes.end());
        return {m_shapes, m_options, std::move(sizes)};
    }

    /// Gives every symbol a size, and lists the inputs that are left to draw.
    std::vector<ValueId> settle(const NamedTensors& tensors) {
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
            guessSizes(input);
            missing.push_back(input);
        }
        shrinkImages();
        return missing;
    }

    NamedTensors complete(NamedTensors tensors) {
        for (const ValueId input : settle(tensors)) {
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
            if (const std::optional<std::string> name = type->shape[axis].name())
                m_sizes.emplace(*name, tensor.dim(axis));
        }
    }

    void guessSizes(ValueId input) {
        const TensorType* type = m_shapes.type(input);
        const std::string& source = m_graph.values[input].source;
        const auto isOpen = [](const Dim& dim) { return std::ranges::any_of(dim.symbols(), Symbols::isFresh); };
        const bool isKnown = type && std::ranges::none_of(type->shape, isOpen);
        const auto* weight = dynamic_cast<const MissingWeight*>(m_graph.values[input].record.get());
        if (weight && !(isKnown && weight->mayBeDrawn)) throw Error(weight->message);
        require(isKnown, "nothing gives the shape of \"{}\": give it, or the init net if this is a weight", source);
        const auto isImageDim = [&](const Dim& dim) { return m_shapes.dimType(dim) == DimType::Unknown; };
        const int64_t imageDims = std::ranges::count_if(type->shape, isImageDim);
        for (const Dim& dim : type->shape) {
            for (const std::string& name : dim.symbols()) {
                if (!m_sizes.emplace(name, sizeFor(name, imageDims)).second) continue;
                const DimType role = m_shapes.dimType(Dim::symbol(name));
                if (role == DimType::Unknown) m_imageDims.push_back(name);
                if (role == DimType::FeatureMaxDefault && !dim.bound()) m_guesses[name] = m_sizes[name];
            }
        }
    }

    /// Some nets make far larger tensors of an image, as attention over all its pixels does.
    void shrinkImages() {
        constexpr double maxElements = 1 << 27;
        const auto isHuge = [&](const Slot& slot) {
            return !isConstant(slot.type.shape) && elementsOf(slot.type, m_sizes) > maxElements;
        };
        for (const int64_t side : {128, 64, 32}) {
            if (m_imageDims.empty() || std::ranges::none_of(m_shapes.program.slots, isHuge)) return;
            for (const std::string& name : m_imageDims) m_sizes[name] = std::min(m_sizes[name], side);
        }
    }

    int64_t sizeFor(const std::string& symbol, int64_t imageDims) const {
        const auto found = m_shapes.symbolTypes.find(symbol);
        const DimType role = found == m_shapes.symbolTypes.end() ? DimType::Unknown : found->second;
        // An image or a volume, which strides must divide.
        if (role == DimType::Unknown) return imageDims <= 2 ? 224 + 32 * m_options.grow : imageDims == 3 ? 32 : 8;
        const int64_t bound = role == DimType::Batch ? m_shapes.spec.maxBatchSize : m_shapes.spec.maxSeqSize;
        if (bound > 0) return std::max<int64_t>(bound - m_options.grow, 1);
        return (role == DimType::Batch ? 1 : 16) + m_options.grow;
    }

    int64_t resolve(const Dim& dim) const { return atSizes(dim, m_sizes).value(); }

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
        const auto [isUniform, scale, shift] = m_options.values;
        const bool isNormal = isFloat(type.dtype) && !isUniform;
        const Tensor random = Op(Random{shape, isNormal, m_options.seed * 1'000'003 + input}).evaluate({})[0];
        if (isFloat(type.dtype) && !isMask) {
            for (float& number : random.span<float>()) number = number * scale + shift;
            return random.cast(type.dtype);
        }

        const Demand& demand = m_demands[m_shapes.slots[input]];
        const int64_t typeLimit =
            type.dtype == DType::Bool ? 2 : int64_t{1} << std::min(elementBits(type.dtype) - 1, 31);
        // Other integers may be sizes or counts, so they stay small.
        const int64_t usualLimit = elementBits(type.dtype) == 8 ? 128 : scale > 1 ? 8 : 2;
        const int64_t limit = std::min(typeLimit, demand.indexLimit ? resolve(*demand.indexLimit) : usualLimit);
        std::optional<int64_t> fixed;
        if (demand.comparedTo && scale <= 1) fixed = Tensor::scalar(*demand.comparedTo, DType::Float64).toInts()[0];
        if (isMask && !demand.indexLimit) fixed = 1;
        if (name.find("len") != std::string::npos && !demand.indexLimit) fixed = shortestSequence();
        const int64_t total = demand.total ? resolve(*demand.total) : 0;
        const Tensor drawn(DType::Int64, random.dims());
        const std::span<int64_t> values = drawn.span<int64_t>();
        for (int64_t i = 0; i < random.size(); ++i) {
            values[i] = demand.total ? total / random.size() + (i < total % random.size())
                                     : fixed.value_or(int64_t(double(random.data<float>()[i]) * double(limit)));
        }
        if (isMask && m_options.padsMasks && drawn.rank() > 0 && drawn.dim(-1) > 1 && !values.empty())
            values.back() = 0;
        return drawn.cast(type.dtype);
    }

    const Shapes& m_shapes;
    const Graph& m_graph;
    SampleOptions m_options;
    std::unordered_map<SlotId, Demand> m_demands;
    DimSizes m_sizes;
    DimSizes m_guesses;
    std::vector<std::string> m_imageDims;  ///< Those whose sizes were chosen here.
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
std::vector<DimSizes> alternativesTo(const DimSizes& guesses, size_t most) {
    std::vector<std::pair<int, DimSizes>> choices{{0, guesses}};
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
    std::vector<DimSizes> alternatives;
    for (size_t i = 1; i < std::min(choices.size(), most); ++i) alternatives.push_back(choices[i].second);
    return alternatives;
}

/// The sizes of the first choice that the net traces with, or else of the first of all.
DimSizes findSizes(const Shapes& shapes, const NamedTensors& given, const SampleOptions& options) {
    Sampler sampler(shapes, options, options.sizes);
    sampler.settle(given);
    if (sampler.guesses().empty() || traces(*shapes.graph, sampler.complete(given))) return sampler.sizes();
    // Dims of one name, such as those of a cache's many inputs, change together.
    const std::map<std::string, std::string> labels = dimLabelsOf(shapes);
    const auto labelOf = [&](const std::string& symbol) {
        return labels.contains(symbol) ? labels.at(symbol) : symbol;
    };
    DimSizes guesses;
    for (const auto& [symbol, size] : sampler.guesses()) guesses[labelOf(symbol)] = size;
    // A net that fails at every size must not take long to say so.
    constexpr size_t maxNodesTraced = 50'000;
    // Larger sizes multiply where an input has several.
    const double maxElements = std::max(32 * sampler.elements(), 1e6);
    for (const DimSizes& byLabel :
         alternativesTo(guesses, std::clamp<size_t>(maxNodesTraced / (shapes.graph->nodes.size() + 1), 1, 48))) {
        DimSizes sizes = sampler.guesses();
        for (auto& [symbol, size] : sizes) size = byLabel.at(labelOf(symbol));
        Sampler retry = sampler.withSizes(std::move(sizes));
        if (retry.elements() <= maxElements && traces(*shapes.graph, retry.complete(given))) return retry.sizes();
    }
    return sampler.sizes();
}

}  // namespace

NamedTensors drawInputs(const Shapes& shapes, NamedTensors given, const SampleOptions& options) {
    Sampler sampler(shapes, options, findSizes(shapes, given, options));
    return sampler.complete(std::move(given));
}

DimSizes chooseSizes(const Shapes& shapes, const SampleOptions& options) { return findSizes(shapes, {}, options); }

std::map<std::string, std::string> dimLabelsOf(const Shapes& shapes) {
    std::map<std::string, std::string> labels;
    for (const ValueId input : shapes.graph->inputs) {
        const std::optional<TensorType>& declared = shapes.graph->values[input].declared;
        const TensorType* type = shapes.type(input);
        for (int axis = 0; declared && type && declared->rank() == type->rank() && axis < type->rank(); ++axis) {
            const std::optional<std::string> symbol = type->shape[axis].name();
            const std::optional<std::string> label = declared->shape[axis].name();
            if (symbol && label && !Symbols::isFresh(*label)) labels.emplace(*symbol, *label);
        }
    }
    return labels;
}

double elementsOf(const TensorType& type, const DimSizes& sizes) {
    double count = 1;
    try {
        for (const Dim& dim : type.shape) count *= double(atSizes(dim, sizes).value());
    } catch (const Error&) {
        return 0;
    }
    return count;
}

ShapeHints hintsFrom(const NamedTensors& tensors) {
    ShapeHints hints;
    for (const auto& [name, tensor] : tensors) hints.emplace(name, tensor.type());
    return hints;
}

}  // namespace kerf
