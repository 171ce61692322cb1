#include <map>

#include "engine/dialects/caffe2/records.h"
#include "engine/dialects/caffe2/rows/rows.h"

namespace kerf::caffe2 {
namespace {

/// What LSTMUnit and GRUUnit share: a sequence that has ended keeps its state, or drops it.
Wire whileRunning(const NodeReader& op, const Wire& computed, const Wire& previous) {
    const Wire next = cast(computed, previous.dtype());
    if (!op.flag("sequence_lengths", true)) return next;
    const Wire lengths = op.input(op.inputCount() - 2);
    const Wire step = reshape(cast(op.input(op.inputCount() - 1), lengths.dtype()), {});
    const Wire isRunning = reshape(apply(Fn::Less, step, lengths), {next.dim(-2), 1});
    return where(isRunning, next, op.flag("drop_states") ? scalarLike(next, 0) : previous);
}

void lowerLstmUnit(NodeReader& op) {
    const Wire cell = inComputeType(op.input(1));
    // Input, forget, output and candidate.
    const Wires gates = split(inComputeType(op.input(2)), -1, Shape(4, cell.dim(-1)));
    const float forgetBias = op.real("forget_bias", 0);
    const Wire forget = apply(Fn::Sigmoid, forgetBias == 0 ? gates[1] : gates[1] + forgetBias);
    const Wire nextCell = forget * cell + apply(Fn::Sigmoid, gates[0]) * apply(Fn::Tanh, gates[3]);
    const Wire nextHidden = apply(Fn::Sigmoid, gates[2]) * apply(Fn::Tanh, nextCell);
    op.setOutputs({whileRunning(op, nextHidden, op.input(0)), whileRunning(op, nextCell, op.input(1))});
}

void lowerGruUnit(NodeReader& op) {
    const Wire hidden = inComputeType(op.input(0));
    // Reset, update and candidate. The net has already applied the first.
    const Wires gates = split(inComputeType(op.input(1)), -1, Shape(3, hidden.dim(-1)));
    const Wire update = apply(Fn::Sigmoid, gates[1]);
    op.setOutput(whileRunning(op, hidden * update + apply(Fn::Tanh, gates[2]) * (1.0 - update), op.input(0)));
}

void assumeUnitInputs(Assumptions& op, int gatesAt, int gateCount) {
    const TensorType* gates = op.input(gatesAt);
    if (!gates || gates->rank() != 3) return;
    const Shape& shape = gates->shape;
    for (int index = 0; index < gatesAt; ++index)
        op.assumeInput(index, gates->withShape({1, shape[1], shape[2] / gateCount}));
    const int last = int(op.node().inputs.size()) - 1;
    if (op.flag("sequence_lengths", true)) op.assumeInput(last - 1, {DType::Int32, {shape[1]}});
    op.assumeInput(last, {DType::Int32, {1}});
}

/// Runs the step net over a sequence. Each state is a series of [1, batch, size] steps that begins with its initial
/// value, and links give the step net windows into those series and into the op's inputs.
class Recurrence {
public:
    explicit Recurrence(NodeReader& op) : m_op(op), m_step(op.graph("step_net")), m_steps(op.input(0).dim(0)) {
        const auto* record = recordOf<OpRecord>(op.node());
        require(m_step && record && record->nesting, "it has no step_net");
        require(op.outputCount() > 0, "it has no outputs");
        m_nesting = record->nesting.get();
        readLinks();
        readStates();
    }

    void lower() {
        // Shapes need one step. More are inlined only so that devices can be asked.
        constexpr int64_t maxOpsToInfer = 20'000;
        const bool unrolls =
            m_op.builder().isTracing() ||
            (m_steps.isConstant() && m_steps.value() <= maxOpsToInfer / (std::ssize(m_step->nodes) + 1));
        if (!unrolls) {
            m_op.probeGraph(*m_step, argumentsAt(0));
            m_op.countRuns(*m_step, m_steps);
            return setOutputTypes();
        }
        const int64_t steps = unrolledCount(m_steps, "steps");
        for (int64_t time = 0; time < steps; ++time) store(time, m_op.inlineGraph(*m_step, argumentsAt(time)));
        setOutputs();
    }

private:
    struct Link {
        std::string series;
        int64_t offset;
        int64_t window;
    };
    struct State {
        Wires steps;
        int64_t initialSteps;
    };
    struct Alias {
        int output;
        const State* state;
        Dim start;
    };

    void readLinks() {
        const std::vector<std::string> inner = m_op.texts("link_internal");
        const std::vector<std::string> outer = m_op.texts("link_external");
        const Ints offsets = m_op.integers("link_offset");
        Ints windows = m_op.integers("link_window");
        if (windows.empty()) windows.assign(inner.size(), 1);
        require(outer.size() == inner.size() && offsets.size() == inner.size() && windows.size() == inner.size(),
                "its lists of links differ in length");
        for (size_t i = 0; i < inner.size(); ++i) {
            require(offsets[i] >= 0 && windows[i] > 0 && std::max(offsets[i], windows[i]) <= INT32_MAX,
                    "its link \"{}\" has no valid window", inner[i]);
            m_links[inner[i]] = {outer[i], offsets[i], windows[i]};
        }
    }

    void readStates() {
        const std::vector<std::string> names = m_op.texts("recurrent_states");
        const Ints inputs = m_op.integers("initial_recurrent_state_ids");
        require(names.size() == inputs.size(), "it has {} states, but {} initial values", names.size(), inputs.size());
        for (size_t i = 0; i < names.size(); ++i) {
            require(inputs[i] >= 0 && inputs[i] < m_op.inputCount(), "it has no input {}", inputs[i]);
            const Wire given = m_op.input(int(inputs[i]));
            const int64_t count = given.rank() == 3 ? unrolledCount(given.dim(0), "initial steps") : 1;
            require(count > 0 && given.rank() <= 3, "the initial state {} has no valid shape", given.shape());
            const Wire initial = expand(given, {count, m_op.input(0).dim(1), given.dim(-1)});
            m_states[names[i]] = {split(initial, 0, Shape(count, 1)), count};
        }
    }

    Wire windowAt(const Link& link, int64_t time) const {
        const int64_t start = time + link.offset;
        if (const auto state = m_states.find(link.series); state != m_states.end()) {
            const Wires& steps = state->second.steps;
            require(start + link.window <= std::ssize(steps), "its step net reads \"{}\" before writing it",
                    link.series);
            return concat({steps.begin() + start, steps.begin() + start + link.window}, 0);
        }
        const auto input = std::ranges::find(m_nesting->inputBlobs, link.series);
        require(input != m_nesting->inputBlobs.end(), "its link to \"{}\" names no input and no state", link.series);
        return narrow(m_op.input(int(input - m_nesting->inputBlobs.begin())), 0, start, link.window);
    }

    Wires argumentsAt(int64_t time) const {
        Wires arguments;
        for (const ValueId input : m_step->inputs) {
            const std::string& blob = m_step->values[input].source;
            const auto link = m_links.find(blob);
            require(link != m_links.end() || blob == m_op.text("timestep", "timestep"),
                    "its step net reads \"{}\", which nothing gives", blob);
            arguments.push_back(link == m_links.end() ? m_op.builder().constant(Tensor::of<int32_t>({int32_t(time)}))
                                                      : windowAt(link->second, time));
        }
        return arguments;
    }

    void store(int64_t time, const Wires& results) {
        for (size_t i = 0; i < results.size(); ++i) {
            const auto link = m_links.find(m_step->values[m_step->outputs[i]].source);
            if (link == m_links.end() || !m_states.contains(link->second.series)) continue;
            Wires& steps = m_states.at(link->second.series).steps;
            require(link->second.window == 1 && time + link->second.offset == std::ssize(steps),
                    "Kerf supports only step nets that write the next step of \"{}\"", link->second.series);
            steps.push_back(reshape(results[i], steps[0].shape()));
        }
    }

    /// Each output is the end of a state's series.
    std::vector<Alias> aliases() const {
        const std::vector<std::string> sources = m_op.texts("alias_src");
        const std::vector<std::string> targets = m_op.texts("alias_dst");
        const Ints offsets = m_op.integers("alias_offset");
        require(targets.size() == sources.size() && offsets.size() == sources.size(),
                "its lists of aliases differ in length");
        std::vector<Alias> list;
        for (size_t i = 0; i < sources.size(); ++i) {
            const auto output = std::ranges::find(m_nesting->outputBlobs, targets[i]);
            if (output == m_nesting->outputBlobs.end()) continue;
            require(m_states.contains(sources[i]), "its alias of \"{}\" names no state", sources[i]);
            const State& state = m_states.at(sources[i]);
            const Dim start = offsets[i] < 0 ? m_steps + state.initialSteps + offsets[i] : offsets[i];
            list.push_back({int(output - m_nesting->outputBlobs.begin()), &state, start});
        }
        return list;
    }

    void setOutputs() {
        // Only the gradient op reads the last output, which holds the workspaces of the steps.
        m_op.setOutput(m_op.outputCount() - 1, m_op.builder().constant(Tensor::handle(std::make_shared<int>())));
        for (const auto& [output, state, start] : aliases()) {
            const int64_t count = std::ssize(state->steps);
            require(count == m_steps.value() + state->initialSteps, "its step net leaves a state unwritten");
            require(start.value() >= 0 && start.value() <= count, "an alias starts at step {} of {}", start, count);
            const Wires tail(state->steps.begin() + start.value(), state->steps.end());
            m_op.setOutput(output, tail.empty() ? narrow(state->steps[0], 0, 0, 0) : concat(tail, 0));
        }
    }

    void setOutputTypes() {
        Types types(m_op.outputCount(), {DType::Handle});
        for (const auto& [output, state, start] : aliases()) {
            types.at(output) = state->steps[0].type();
            types[output].shape[0] = m_steps + state->initialSteps - start;
        }
        m_op.setOutputTypesOnly(types);
    }

    NodeReader& m_op;
    GraphPtr m_step;
    Dim m_steps;
    const Nesting* m_nesting = nullptr;
    std::map<std::string, Link> m_links;  ///< By the name in the step net.
    std::map<std::string, State> m_states;
};

using OpKind::Layer;

constexpr OpDefinition rows[] = {
    {"LSTMUnit", Layer, "hidden, cell, gates, steps, timestep -> hidden, cell", "One step of an LSTM, from its gates",
     lowerLstmUnit, [](Assumptions& op) { assumeUnitInputs(op, 2, 4); }},
    {"GRUUnit", Layer, "hidden, gates, steps, timestep -> hidden", "One step of a GRU, from its gates", lowerGruUnit,
     [](Assumptions& op) { assumeUnitInputs(op, 1, 3); }},
    {"RecurrentNetwork", Layer, "sequence, inputs... -> outputs...", "Runs a step net over a sequence",
     [](NodeReader& op) { Recurrence(op).lower(); }},
};

}  // namespace

Rows recurrentRows() { return rows; }

}  // namespace kerf::caffe2
