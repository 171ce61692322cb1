#include "engine/base/limits.h"
#include "engine/dialects/onnx/rows/rows.h"
#include "engine/runtime/loop.h"

namespace kerf::onnx {
namespace {

GraphPtr nestedNet(const NodeReader& op, std::string_view name) {
    GraphPtr graph = op.graph(name);
    require(graph != nullptr, "it has no {}", name);
    return graph;
}

/// An If whose condition only a run can tell. It occurs in shape inference alone, since tracing knows every condition.
struct Branch {
    static constexpr std::string_view name = "Branch";
    Types types;

    Types infer(TypeSpan /*inputs*/) const { return types; }
    Tensors evaluate(Inputs /*inputs*/) const { fail("its condition is not known"); }
};

/// A type that covers both.
TensorType merged(const TensorType& a, const TensorType& b, Symbols& symbols) {
    require(a.dtype == b.dtype && a.rank() == b.rank(), "it gives {} or {}, as only a run can tell", a, b);
    TensorType type = a;
    for (int axis = 0; axis < a.rank(); ++axis) {
        if (a.shape[axis] != b.shape[axis]) type.shape[axis] = symbols.fresh(max(a.shape[axis], b.shape[axis]).bound());
    }
    return type;
}

bool isWhollyKnown(const Graph& graph) {
    return std::ranges::all_of(graph.nodes, [](const Node& node) {
        return node.row && std::ranges::all_of(node.attributes, [](const Attribute& attribute) {
                   return !attribute.as<GraphPtr>() || isWhollyKnown(**attribute.as<GraphPtr>());
               });
    });
}

/// False where inference stopped at a limit of its own, so that the branch may well run. Each layer that adds its
/// context makes a plain Error again, so only the words are left.
bool isMisfit(const Error& error) {
    constexpr std::array limits{"only a run can", "depends on", "needs a fixed size", "Kerf "};
    return std::ranges::none_of(limits, [&](const char* words) {
        return std::string_view(error.what()).find(words) != std::string_view::npos;
    });
}

void lowerIf(NodeReader& op) {
    const std::array branches{nestedNet(op, "then_branch"), nestedNet(op, "else_branch")};
    if (const std::optional<Tensor> condition = op.input(0).value()) {
        return op.setOutputs(op.inlineGraph(*branches[condition->item() != 0 ? 0 : 1], {}));
    }
    std::vector<Types> results;
    std::vector<const Graph*> possible;
    std::optional<std::string> failure;
    Wires inputs{op.input(0)};
    for (const GraphPtr& branch : branches) {
        for (const Wire& capture : op.capturesOf(*branch)) inputs.push_back(capture);
        try {
            results.push_back(op.probeGraph(*branch, {}));
            possible.push_back(branch.get());
        } catch (const Error& error) {
            // Branches are often written for inputs of different sizes. One that does not fit is not taken.
            const bool mayRun = !isMisfit(error) || !isWhollyKnown(*branch);
            if (!failure && (mayRun || (results.empty() && &branch == &branches.back()))) failure = error.what();
        }
    }
    // Only now, so that what is known of the other branch is shown too.
    if (failure) throw Error(*failure);
    op.countBranches(possible);
    Types types = results.front();
    require(types.size() == results.back().size(), "its branches give {} and {} outputs", types.size(),
            results.back().size());
    for (size_t i = 0; i < types.size(); ++i) types[i] = merged(types[i], results.back()[i], op.builder().symbols());
    op.setOutputs(op.builder().addAll(Branch{types}, inputs));
}

/// Lowers a Loop or Scan to the canonical Loop.
class Repetition {
public:
    /// `head` is the most iterations and the first condition.
    Repetition(const NodeReader& op, Wires head, Wires carried, Wires scanned)
        : m_op(op),
          m_body(nestedNet(op, "body")),
          m_head(std::move(head)),
          m_carried(std::move(carried)),
          m_scanned(std::move(scanned)),
          m_counts(m_scanned.empty()) {
        require(m_body->inputs.size() == 2 * skipped() + m_carried.size() + m_scanned.size() &&
                    m_body->outputs.size() >= skipped() + m_carried.size(),
                "its body, with {} inputs and {} outputs, does not fit it", m_body->inputs.size(),
                m_body->outputs.size());
    }

    bool usesSequences() const {
        const auto isSequence = [](const Wire& wire) { return wire.dtype() == DType::Handle; };
        return std::ranges::any_of(m_carried, isSequence) || std::ranges::any_of(m_op.capturesOf(*m_body), isSequence);
    }

    Wires run(const Dim& iterations) const {
        Wires inputs = m_head;
        inputs.insert(inputs.end(), m_carried.begin(), m_carried.end());
        inputs.insert(inputs.end(), m_scanned.begin(), m_scanned.end());
        Executor::Setup setup;
        const Wires captures = m_op.capturesOf(*m_body);
        for (size_t i = 0; i < captures.size(); ++i) {
            if (m_op.builder().isTracing() && captures[i].isConstant()) {
                setup.constants.emplace_back(m_body->captures[i], std::make_shared<Weight>(*captures[i].value()));
            } else {
                inputs.push_back(captures[i]);
            }
        }
        // The declared types of a body's inputs are often those of its first iteration only.
        const auto body = std::make_shared<Graph>(*m_body);
        for (const ValueId input : body->inputs) body->values[input].declared.reset();
        const Loop loop{std::make_shared<Loop::Body>(body, std::move(setup)), int(m_carried.size()),
                        int(m_scanned.size()), m_counts,
                        m_op.builder().isTracing() ? declaredTypes() : inferredTypes(iterations)};
        m_op.countRuns(*m_body, iterations);
        return m_op.builder().addAll(loop, inputs);
    }

    /// Lowers each iteration in place, which lets the elements of sequences be known.
    Wires unroll() const {
        const auto known = [](const Wire& wire) {
            const std::optional<Tensor> value = wire.value();
            require(value.has_value(), "it works on sequences, whose lengths only a run can tell");
            return value->item();
        };
        Wires arguments = m_head;
        arguments.insert(arguments.end(), m_carried.begin(), m_carried.end());
        std::vector<Wires> stacks(m_body->outputs.size() - 1 - m_carried.size());
        // Each change to a sequence lists all its elements again, so the work goes by reads rather than by ops.
        constexpr int64_t maxReads = 20'000'000;
        const Program& program = m_op.builder().program();
        int64_t reads = 0;
        for (int64_t i = 0; double(i) < known(m_head[0]) && known(arguments[1]) != 0; ++i) {
            require(reads < maxReads && program.slots.size() < limits::ops,
                    "it works on sequences for too many iterations");
            const size_t first = program.instructions.size();
            arguments[0] = filled(m_op.builder(), m_head[0].shape(),
                                  double(unrolledCount(i, "iterations on sequences")), DType::Int64);
            const Wires results = m_op.inlineGraph(*m_body, arguments);
            for (const Instruction& added : std::span(program.instructions).subspan(first))
                reads += std::ssize(added.inputs);
            std::copy_n(results.begin(), 1 + m_carried.size(), arguments.begin() + 1);
            for (size_t k = 0; k < stacks.size(); ++k)
                stacks[k].push_back(unsqueeze(results[1 + m_carried.size() + k], {0}));
        }
        Wires outputs(arguments.begin() + 2, arguments.end());
        for (const Wires& stack : stacks) outputs.push_back(concat(stack, 0));
        return outputs;
    }

private:
    /// Outputs of the body before the carried values.
    size_t skipped() const { return m_counts ? 1 : 0; }

    Types declaredTypes() const {
        Types types;
        for (const ValueId output : std::span(m_body->outputs).subspan(skipped())) {
            const Value& value = m_body->values[output];
            const TensorType each = value.declared.value_or(TensorType{value.declaredDType});
            types.push_back(each.withShape(joined({{0}, each.shape})));
        }
        return types;
    }

    /// Makes each carried dim that an iteration changes a fresh symbol, until no more do.
    Types inferredTypes(const Dim& iterations) const {
        Builder& builder = m_op.builder();
        Types carried;
        for (const Wire& wire : m_carried) carried.push_back(wire.type());
        loosenAsLastTime(carried);
        for (;;) {
            Wires arguments;
            for (size_t i = 0; i < 2 * skipped(); ++i) arguments.push_back(builder.input(m_head[i].type()));
            for (const TensorType& type : carried) arguments.push_back(builder.input(type));
            for (const Wire& whole : m_scanned)
                arguments.push_back(builder.input(whole.type().withShape(dimsOf(whole, 1, whole.rank()))));
            const Types results = m_op.probeGraph(*m_body, arguments);
            if (loosen(carried, TypeSpan(results).subspan(skipped()))) continue;
            // What the last iteration gives is not what it took, from which the stacked outputs follow.
            for (size_t i = 0; i < carried.size(); ++i) {
                for (int axis = 0; axis < carried[i].rank(); ++axis) {
                    if (carried[i].shape[axis] != m_carried[i].dim(axis))
                        carried[i].shape[axis] = builder.symbols().fresh();
                }
            }
            for (const TensorType& each : TypeSpan(results).subspan(skipped() + carried.size())) {
                carried.push_back(each.withShape(joined({{iterations}, each.shape})));
            }
            return carried;
        }
    }

    /// A loop within a loop is inferred again in each of the outer one's passes. Finding the same changing dims anew
    /// every time would double the work at each level.
    void loosenAsLastTime(Types& carried) const {
        for (size_t i = 0; i < carried.size(); ++i) {
            const TensorType* before = m_op.typeSeenIn(*m_body, m_body->inputs[2 * skipped() + i]);
            const TensorType* after = m_op.typeSeenIn(*m_body, m_body->outputs[skipped() + i]);
            if (!before || !after || before->rank() != carried[i].rank() || after->rank() != before->rank()) continue;
            for (int axis = 0; axis < before->rank(); ++axis) {
                if (before->shape[axis] != after->shape[axis])
                    carried[i].shape[axis] = m_op.builder().symbols().fresh();
            }
        }
    }

    bool loosen(Types& carried, TypeSpan next) const {
        bool changed = false;
        for (size_t i = 0; i < carried.size(); ++i) {
            require(carried[i].dtype == next[i].dtype && carried[i].rank() == next[i].rank(),
                    "an iteration turns {} into {}", carried[i], next[i]);
            for (int axis = 0; axis < carried[i].rank(); ++axis) {
                Dim& dim = carried[i].shape[axis];
                if (dim == next[i].shape[axis] || dim != m_carried[i].dim(axis)) continue;
                dim = m_op.builder().symbols().fresh();
                changed = true;
            }
        }
        return changed;
    }

    const NodeReader& m_op;
    GraphPtr m_body;
    Wires m_head;
    Wires m_carried;
    Wires m_scanned;
    bool m_counts;
};

/// Whether the body's condition is the one that it was given, or a constant that is true.
bool neverBreaks(const Graph& body) {
    ValueId condition = body.outputs[0];
    const auto producer = [&] {
        return body.values[condition].producer == noNode ? nullptr : &body.nodes[body.values[condition].producer];
    };
    while (producer() && producer()->type == "Identity" && producer()->reads().size() == 1)
        condition = producer()->reads()[0];
    const WeightPtr constant = producer() && producer()->type == "Constant"
                                   ? AttributeReader(*producer()).tensor("value")
                                   : body.values[condition].weight;
    return condition == body.inputs[1] ||
           (constant && constant->type().elements() == 1 && constant->load().item() != 0);
}

Dim iterationsOf(const NodeReader& op, const Graph& body) {
    Builder& builder = op.builder();
    const std::optional<Contents> most = op.hasInput(0) && !builder.isTracing() ? op.input(0).contents() : std::nullopt;
    if (!most || most->size() != 1) return builder.symbols().fresh();
    Dim count = max(most->front(), 0);
    const std::optional<Tensor> starts = op.hasInput(1) ? op.input(1).value() : Tensor::scalar(1);
    if (starts && starts->item() != 0 && neverBreaks(body)) return count;
    return builder.symbols().fresh(count.bound() ? std::optional(std::min(*count.bound(), limits::loopIterations))
                                                 : std::nullopt);
}

void lowerLoop(NodeReader& op) {
    const Graph& body = *nestedNet(op, "body");
    require(body.inputs.size() >= 2, "its body must take an iteration number and a condition");
    // The body says whether it takes these as scalars or as vectors of one.
    const auto head = [&](int index, double fallback, DType dtype) {
        const std::optional<TensorType>& declared = body.values[body.inputs[index]].declared;
        return reshape(scalarInput(op, index, fallback, dtype), Shape(declared ? declared->rank() : 0, 1));
    };
    const Repetition loop(op, {head(0, limits::loopIterations + 1, DType::Int64), head(1, 1, DType::Bool)},
                          op.inputs(2), {});
    op.setOutputs(loop.usesSequences() ? loop.unroll() : loop.run(iterationsOf(op, body)));
}

Wire reversed(const Wire& x) { return x.dim(0) == 0 ? x : narrow(x, 0, x.dim(0) - 1, x.dim(0), -1); }

Wires scan(const NodeReader& op, const Wires& inputs) {
    const int64_t count = op.integer("num_scan_inputs");
    require(count > 0 && count <= inputs.size(), "it scans {} of {} inputs", count, inputs.size());
    const auto entry = [&](std::string_view name, size_t index) {
        const Ints list = op.integers(name);
        return index < list.size() ? list[index] : 0;
    };
    const Wires carried(inputs.begin(), inputs.end() - count);
    Wires scanned;
    for (int64_t i = 0; i < count; ++i) {
        const Wire x = moveAxis(inputs[carried.size() + i], entry("scan_input_axes", i), 0);
        scanned.push_back(entry(op.opset() < 9 ? "directions" : "scan_input_directions", i) != 0 ? reversed(x) : x);
    }
    const Dim steps = scanned[0].dim(0);
    const Wires head{dimScalar(op.builder(), steps), op.builder().scalar(1, DType::Bool)};
    Wires outputs = Repetition(op, head, carried, scanned).run(steps);
    ignore(op, {"scan_output_axes", "scan_output_directions"});
    for (size_t i = 0; carried.size() + i < outputs.size(); ++i) {
        Wire& y = outputs[carried.size() + i];
        y = moveAxis(entry("scan_output_directions", i) != 0 ? reversed(y) : y, 0, entry("scan_output_axes", i));
    }
    return outputs;
}

void lowerScan(NodeReader& op) {
    if (op.opset() >= 9) return op.setOutputs(scan(op, op.inputs()));
    // In opset 8 every tensor has a batch axis before the others.
    require(!op.hasInput(0), "Kerf does not support its sequence lengths");
    std::vector<Wires> outputs(op.outputCount());
    const int64_t examples = unrolledCount(op.input(1).dim(0), "examples");
    for (int64_t example = 0; example < examples; ++example) {
        Wires inputs;
        for (const Wire& input : op.inputs(1)) inputs.push_back(select(input, 0, example));
        const Wires results = scan(op, inputs);
        for (size_t i = 0; i < std::min(outputs.size(), results.size()); ++i)
            outputs[i].push_back(unsqueeze(results[i], {0}));
    }
    for (int i = 0; i < op.outputCount(); ++i) op.setOutput(i, concat(outputs[i], 0));
}

constexpr OpDefinition rows[] = {
    {"If", OpKind::Control, "cond -> outputs...", "Runs one of two nested nets.", lowerIf},
    {"Loop", OpKind::Control, "M, cond, v_initial... -> outputs...", "Repeats a nested net.", lowerLoop},
    {"Scan", OpKind::Control, "inputs... -> outputs...", "Runs a nested net on each slice, carrying state.", lowerScan},
};

}  // namespace

Rows controlRows() { return rows; }

}  // namespace kerf::onnx
