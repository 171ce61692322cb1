#include <map>
#include <set>

#include "engine/base/limits.h"
#include "engine/dialects/caffe2/bindings.h"
#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/runtime/scope.h"

namespace kerf::caffe2 {
namespace {

using Names = std::vector<std::string>;
using NamedTypes = std::map<std::string, TensorType>;

/// Caffe2 creates a blob even if the branch or loop that writes it never runs. Kerf gives it no elements.
TensorType unwrittenType() { return {DType::Float32, {0}}; }
Tensor unwritten() { return {DType::Float32, {0}}; }

const Nesting& nestingOf(const NodeReader& op) {
    const auto* record = recordOf<OpRecord>(op.node());
    require(record && record->nesting, "it has no nested net");
    return *record->nesting;
}

Names blobsOf(const Graph& net, const std::vector<ValueId>& values) {
    Names blobs;
    for (const ValueId value : values) blobs.push_back(net.values[value].source);
    return blobs;
}

NamedTypes inputTypesOf(const NodeReader& op) {
    NamedTypes types;
    for (int index = 0; index < op.inputCount(); ++index)
        types[nestingOf(op).inputBlobs.at(index)] = op.input(index).type();
    return types;
}

Types typesFor(const Names& blobs, const NamedTypes& known) {
    Types types;
    for (const std::string& blob : blobs) types.push_back(known.contains(blob) ? known.at(blob) : unwrittenType());
    return types;
}

/// Infers a nested net that takes its inputs from `blobs` by name, and gives `blobs` as the net leaves them.
NamedTypes probe(const NodeReader& op, const Graph& net, NamedTypes blobs) {
    Wires arguments;
    for (const std::string& blob : blobsOf(net, net.inputs)) {
        require(blobs.contains(blob), "its nested net reads \"{}\", which nothing gives", blob);
        arguments.push_back(op.builder().input(blobs.at(blob)));
    }
    const Types results = op.probeGraph(net, arguments);
    for (size_t i = 0; i < results.size(); ++i) blobs[net.values[net.outputs[i]].source] = results[i];
    return blobs;
}

/// The types that blobs may have after either branch, or after any number of iterations.
struct TypeUnion {
    NamedTypes blobs;
    bool isLoop = false;  ///< A dim that changes in a loop has no bound.
    std::set<std::pair<std::string, int>> widened{};

    /// Gives a fresh symbol to each dim in which `other` differs. True if that changed anything.
    bool add(const NamedTypes& other, Symbols& symbols) {
        bool changed = false;
        for (const auto& [blob, type] : other) {
            TensorType& known = blobs.try_emplace(blob, type).first->second;
            if (known == type || type == unwrittenType()) continue;
            if (known == unwrittenType()) {
                known = type;
                changed = true;
            }
            require(known.dtype == type.dtype && known.rank() == type.rank(), "\"{}\" may be {} or {}", blob, known,
                    type);
            for (int axis = 0; axis < type.rank(); ++axis) {
                Dim& dim = known.shape[axis];
                if (dim == type.shape[axis] || !widened.emplace(blob, axis).second) continue;
                dim = symbols.fresh(isLoop ? std::nullopt : max(dim, type.shape[axis]).bound());
                changed = true;
            }
        }
        return changed;
    }
};

bool isTrue(const Tensor& condition) {
    require(condition.size() == 1, "its condition must be one value, but is {}", condition.type());
    return condition.item() != 0;
}

void inlineBranch(NodeReader& op, const GraphPtr& branch) {
    const Nesting& nesting = nestingOf(op);
    std::map<std::string, Wire> blobs;
    for (int index = 0; index < op.inputCount(); ++index) blobs[nesting.inputBlobs.at(index)] = op.input(index);
    const Wires results = branch ? op.inlineGraph(*branch, {}) : Wires();
    for (size_t i = 0; i < results.size(); ++i) blobs[branch->values[branch->outputs[i]].source] = results[i];
    for (int index = 0; index < op.outputCount(); ++index) {
        const auto found = blobs.find(nesting.outputBlobs.at(index));
        op.setOutput(index, found != blobs.end() ? found->second : op.builder().constant(unwritten()));
    }
}

void lowerIf(NodeReader& op) {
    const GraphPtr thenNet = op.graph("then_net");
    const GraphPtr elseNet = op.graph("else_net");
    if (const std::optional<Tensor> condition = op.input(0).value())
        return inlineBranch(op, isTrue(*condition) ? thenNet : elseNet);
    const NamedTypes before = inputTypesOf(op);
    TypeUnion after{thenNet ? probe(op, *thenNet, before) : before};
    after.add(elseNet ? probe(op, *elseNet, before) : before, op.builder().symbols());
    op.countBranches({thenNet.get(), elseNet.get()});
    op.setOutputTypesOnly(typesFor(nestingOf(op).outputBlobs, after.blobs));
}

Tensors tensorsFor(const Names& blobs, const Workspace& workspace) {
    Tensors tensors;
    for (const std::string& blob : blobs) tensors.push_back(workspace.find(blob) ? workspace.get(blob) : unwritten());
    return tensors;
}

/// Its inputs and outputs are blobs of one workspace, and the first input is the condition.
struct WhileLoop {
    static constexpr std::string_view name = "WhileLoop";
    static constexpr OpTraits traits{.stateful = true};
    GraphPtr condition;  ///< May be null.
    GraphPtr body;
    Names inputBlobs;
    Names outputBlobs;
    Types types;

    Types infer(TypeSpan /*inputs*/) const { return types; }
    Tensors evaluate(Inputs inputs) const {
        Workspace workspace;
        for (const std::string& blob : outputBlobs) workspace.set(blob, unwritten());
        for (size_t i = 0; i < inputs.size(); ++i) workspace.set(inputBlobs[i], inputs[i]);
        std::optional<Executor> test;
        if (condition) test.emplace(condition);
        Executor step(body);
        for (int64_t iteration = 0;; ++iteration) {
            if (test) test->run(workspace);
            if (!isTrue(workspace.get(inputBlobs[0]))) return tensorsFor(outputBlobs, workspace);
            require(iteration < limits::loopIterations, "it has not ended after {} iterations", iteration);
            step.run(workspace);
        }
    }
};

void lowerWhile(NodeReader& op) {
    WhileLoop loop{op.graph("cond_net"), op.graph("loop_net"), nestingOf(op).inputBlobs, nestingOf(op).outputBlobs};
    require(loop.body && op.hasInput(0), "it needs a condition and a loop_net");
    TypeUnion state{inputTypesOf(op), true};
    for (const std::string& blob : loop.outputBlobs) state.blobs.try_emplace(blob, unwrittenType());
    for (bool changed = !op.builder().isTracing(); changed;) {
        Symbols& symbols = op.builder().symbols();
        changed = loop.condition && state.add(probe(op, *loop.condition, state.blobs), symbols);
        changed = state.add(probe(op, *loop.body, state.blobs), symbols) || changed;
    }
    loop.types = typesFor(loop.outputBlobs, state.blobs);

    Wires inputs = op.inputs();
    for (const GraphPtr& net : {loop.condition, loop.body}) {
        if (!net) continue;
        op.countRuns(*net, op.builder().symbols().fresh());
        std::ranges::copy(op.capturesOf(*net), std::back_inserter(inputs));
        std::ranges::copy(blobsOf(*net, net->captures), std::back_inserter(loop.inputBlobs));
    }
    op.setOutputs(op.builder().addAll(std::move(loop), inputs));
}

/// Runs a net in a workspace of the scope that is among its inputs.
struct RunInScope {
    static constexpr std::string_view name = "RunInScope";
    static constexpr OpTraits traits{.stateful = true};
    enum class Mode { Push, PushAndCopy, Reuse, Pop };
    GraphPtr net;
    Mode mode;
    Workspace::Bindings bindings{};
    int scopeInput = 0;
    Names inputBlobs{};
    Names outputBlobs{};
    Types types{};

    Types infer(TypeSpan /*inputs*/) const { return types; }
    Tensors evaluate(Inputs inputs) const {
        Scope& scope = scopeIn(inputs[scopeInput]);
        for (size_t i = 0; i < inputs.size(); ++i) {
            // A scope that held itself would never be freed.
            if (!leadsTo(inputs[i], scope)) scope.parent.set(inputBlobs[i], inputs[i]);
        }
        Workspace& workspace = enter(scope);
        scope.executorFor(net).run(workspace);
        Tensors outputs = tensorsFor(outputBlobs, scope.parent);
        outputs.back() = inputs[scopeInput];
        if (mode != Mode::PushAndCopy) return outputs;
        // The gradient must see the bound blobs as this iteration left them.
        NamedTensors kept = workspace.localBlobs();
        for (const auto& [inner, outer] : bindings) {
            if (workspace.find(inner)) kept[inner] = workspace.get(inner);
        }
        workspace = Workspace(std::move(kept));
        return outputs;
    }

private:
    Workspace& enter(Scope& scope) const {
        Workspace* entered = mode == Mode::Pop     ? scope.stack.popGradientWorkspace(scope.parent, bindings)
                             : mode == Mode::Reuse ? scope.stack.reuseLastForwardWorkspace(scope.parent, bindings)
                                                   : nullptr;
        require(entered || mode != Mode::Pop, "its scope holds no workspace of a forward run");
        return entered ? *entered : scope.stack.pushForwardWorkspace(scope.parent, bindings);
    }
};

NamedTypes inferInScope(const NodeReader& op, const RunInScope& run) {
    NamedTypes outer = inputTypesOf(op);
    NamedTypes inner;
    for (const auto& [innerBlob, outerBlob] : run.bindings) {
        if (outer.contains(outerBlob)) inner[innerBlob] = outer.at(outerBlob);
    }
    if (const GraphPtr& forward = nestingOf(op).forwardNet) {
        for (const auto* values : {&forward->outputs, &forward->inputs}) {
            for (const ValueId value : *values) {
                if (const TensorType* type = op.typeSeenIn(*forward, value))
                    inner.try_emplace(forward->values[value].source, *type);
            }
        }
    }
    inner = probe(op, *run.net, inner);
    op.countRuns(*run.net, 1);
    for (const auto& [innerBlob, outerBlob] : run.bindings) {
        if (inner.contains(innerBlob)) outer[outerBlob] = inner.at(innerBlob);
    }
    return outer;
}

void lowerDo(NodeReader& op) {
    using Mode = RunInScope::Mode;
    const Nesting& nesting = nestingOf(op);
    const Mode mode = nesting.isGradient               ? Mode::Pop
                      : op.flag("reuse_workspace")     ? Mode::Reuse
                      : op.flag("copy_external_blobs") ? Mode::PushAndCopy
                                                       : Mode::Push;
    RunInScope run{op.graph("net"),    mode, bindingsOf(op, nesting), nesting.listedInputs - 1, nesting.inputBlobs,
                   nesting.outputBlobs};
    require(run.net != nullptr, "it has no net");
    run.types = typesFor(run.outputBlobs, op.builder().isTracing() ? inputTypesOf(op) : inferInScope(op, run));
    op.setOutputs(op.builder().addAll(std::move(run), op.inputs()));
}

struct OpenScope {
    static constexpr std::string_view name = "OpenScope";
    static constexpr OpTraits traits{.stateful = true};
    std::shared_ptr<ScopePool> pool;

    TensorType infer(TypeSpan /*inputs*/) const { return {DType::Handle}; }
    Tensors evaluate(Inputs /*inputs*/) const { return {pool->acquire()}; }
};

void lowerCreateScope(NodeReader& op) {
    const auto* record = recordOf<OpRecord>(op.node());
    op.setOutput(op.add(OpenScope{record && record->scopes ? record->scopes : std::make_shared<ScopePool>()}));
}

struct TestScope {
    static constexpr std::string_view name = "TestScope";
    static constexpr OpTraits traits{.stateful = true};

    TensorType infer(TypeSpan /*inputs*/) const { return {DType::Bool, {1}}; }
    void run(Inputs inputs, Outputs outputs) const { *outputs[0].data<bool>() = !scopeIn(inputs[0]).stack.empty(); }
};

/// The position that a list of names gives each of the subnet's values, or -1. It may use either name of a value.
std::vector<int> positionsIn(const Names& names, const Graph& subnet, const std::vector<ValueId>& values) {
    std::map<std::string_view, int> listed;
    for (size_t position = 0; position < names.size(); ++position) listed.emplace(names[position], int(position));
    std::vector<int> positions;
    for (const ValueId id : values) {
        auto found = listed.find(subnet.values[id].name);
        if (found == listed.end()) found = listed.find(subnet.values[id].source);
        positions.push_back(found == listed.end() ? -1 : found->second);
    }
    return positions;
}

void lowerOnnxifi(NodeReader& op) {
    const Attribute* model = op.attribute("onnx_model");
    require(model && model->as<GraphPtr>(), "Kerf runs only Onnxifi ops that hold a Caffe2 net (use_onnx = 0)");
    const Graph& subnet = **model->as<GraphPtr>();
    Wires arguments;
    for (const int position : positionsIn(op.texts("input_names"), subnet, subnet.inputs)) {
        require(position >= 0, "its subnet reads \"{}\", which nothing gives",
                subnet.values[subnet.inputs[arguments.size()]].source);
        arguments.push_back(op.input(position));
    }
    const Wires results = op.inlineGraph(subnet, arguments);
    const std::vector<int> positions = positionsIn(op.texts("output_names"), subnet, subnet.outputs);
    for (size_t i = 0; i < results.size(); ++i) {
        if (positions[i] >= 0) op.setOutput(positions[i], results[i]);
    }
}

using OpKind::Control;
constexpr std::string_view conditional = "condition, inputs... -> outputs...";

constexpr OpDefinition rows[] = {
    {"If", Control, conditional, "Runs one of two nets", lowerIf,
     [](Assumptions& op) { op.assumeInput(0, {DType::Bool}); }},
    {"AsyncIf", Control, conditional, "Runs one of two nets", lowerIf},
    {"While", Control, conditional, "Runs a net for as long as a condition holds", lowerWhile},
    {"Do", Control, "inputs... -> outputs...", "Runs a net in a workspace of its own", lowerDo},
    {"CreateScope", Control, " -> scope", "An empty stack of workspaces for Do", lowerCreateScope},
    {"HasScope", Control, "scope -> Y", "Whether a scope holds a workspace",
     [](NodeReader& op) { op.setOutput(op.add(TestScope{}, {op.input(0)})); }},
    {"Onnxifi", Control, "inputs... -> outputs...", "A group of ops that a backend runs", lowerOnnxifi},
};

}  // namespace

/// `outer_blobs_idx` counts the listed inputs and then the outputs, each without the scope that comes last.
Workspace::Bindings bindingsOf(const AttributeReader& op, const Nesting& nesting) {
    require(nesting.listedInputs > 0 && !nesting.outputBlobs.empty(), "it needs a scope as its last input and output");
    Names outer(nesting.inputBlobs.begin(), nesting.inputBlobs.begin() + nesting.listedInputs - 1);
    outer.insert(outer.end(), nesting.outputBlobs.begin(), nesting.outputBlobs.end() - 1);
    const Names inner = op.texts("inner_blobs");
    const Ints indices = op.integers("outer_blobs_idx");
    require(inner.size() == indices.size(), "it binds {} inner blobs to {} outer ones", inner.size(), indices.size());
    Workspace::Bindings bindings;
    for (size_t i = 0; i < inner.size(); ++i) {
        require(indices[i] >= 0 && indices[i] < std::ssize(outer), "it binds \"{}\" to blob {} of {}", inner[i],
                indices[i], outer.size());
        bindings[inner[i]] = outer[indices[i]];
    }
    return bindings;
}

Rows controlRows() { return rows; }

}  // namespace kerf::caffe2
