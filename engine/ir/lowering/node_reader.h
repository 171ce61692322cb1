#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/ir/lowering/builder.h"
#include "engine/ir/lowering/op_definition.h"

namespace kerf {

/// Typed access to a node's attributes. An attribute of the wrong kind, or a missing one that has no fallback, is an
/// Error. Integers serve as reals, and one number as a list.
class AttributeReader {
public:
    explicit AttributeReader(const Node& node) : m_node(node) {}

    const Node& node() const { return m_node; }
    int opset() const { return m_node.opset; }

    /// Null if absent. Like all the calls below, it marks the attribute as read.
    const Attribute* attribute(std::string_view name) const;
    bool has(std::string_view name) const { return attribute(name) != nullptr; }
    int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
    bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
    float real(std::string_view name, std::optional<float> fallback = {}) const;
    std::string text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
    /// Lists are empty where the attribute is absent.
    Ints integers(std::string_view name) const;
    std::vector<float> reals(std::string_view name) const;
    std::vector<std::string> texts(std::string_view name) const;
    /// Null if absent.
    WeightPtr tensor(std::string_view name) const;
    GraphPtr graph(std::string_view name) const;

    /// The first attribute that nothing has asked for, or null.
    const Attribute* firstUnread() const;

private:
    const Node& m_node;
    mutable uint64_t m_read = 0;
};

class GraphLowering;

/// What a dialect row sees of a node: its attributes, and its inputs as wires. The row answers with setOutput().
class NodeReader : public AttributeReader {
public:
    NodeReader(GraphLowering& lowering, const Node& node);

    Builder& builder() const;
    const Graph& owner() const;
    Wire add(Op op, const Wires& inputs = {}) const { return builder().add(std::move(op), inputs); }

    int inputCount() const { return int(node().inputs.size()); }
    bool hasInput(int index) const { return index < inputCount() && node().inputs[index] != noValue; }
    /// An Error if it is missing.
    Wire input(int index) const;
    Wire optionalInput(int index) const { return hasInput(index) ? input(index) : Wire(); }
    /// All from `first` on; one that is left out is no tensor.
    Wires inputs(int first = 0) const;
    /// The elements of an input that gives axes or the like. Where they are unknown, inference stops and says so.
    Tensor inputValue(int index) const;
    Ints inputInts(int index) const { return inputValue(index).toInts(); }
    /// The elements of an input that gives sizes. Those that depend on data become fresh symbols.
    Shape inputDims(int index) const;

    int outputCount() const { return int(node().outputs.size()); }
    bool hasOutput(int index) const { return index < outputCount() && node().outputs[index] != noValue; }
    /// Does nothing if the node lacks this output. An output left unset is reported if anything reads it.
    void setOutput(int index, const Wire& wire);
    void setOutput(const Wire& wire) { setOutput(0, wire); }
    void setOutputs(const Wires& wires);
    /// For an op whose output types Kerf knows, but which it cannot run.
    void setOutputTypesOnly(const Types& types);
    /// The same for each node and run, and different between nodes.
    uint64_t seed() const;

    /// The wires for a nested net's Graph::captures, in that order.
    Wires capturesOf(const Graph& nested) const;
    /// Lowers a nested net in place, with `arguments` for its inputs, and gives its outputs.
    Wires inlineGraph(const Graph& nested, const Wires& arguments) const;
    /// Infers a nested net's shapes and gives its output types, but adds no op: for branches and loop bodies.
    /// Only while inferring.
    Types probeGraph(const Graph& nested, const Wires& arguments) const;
    /// Bills the op for a net that it has probed, which runs so many times. An inlined net is billed without this.
    void countRuns(const Graph& nested, const Dim& times) const;
    /// The same for probed nets of which one runs. Null stands for doing nothing.
    void countBranches(const std::vector<const Graph*>& branches) const;
    /// The type that inference has found for a value of any nested net so far, or null.
    const TensorType* typeSeenIn(const Graph& nested, ValueId value) const;

private:
    GraphLowering& m_lowering;
};

/// What OpDefinition::assume sees of a node that has an input of unknown type.
class Assumptions : public AttributeReader {
public:
    using AttributeReader::AttributeReader;
    virtual ~Assumptions() = default;

    /// Null where unknown. An output is known where a later op has assumed something of it.
    virtual const TensorType* input(int index) const = 0;
    virtual const TensorType* output(int index) const = 0;
    /// Does nothing if that input is known or missing.
    virtual void assumeInput(int index, TensorType type) = 0;
    /// The symbols that the BoundShapeSpec bounds.
    virtual Dim batch() const = 0;
    virtual Dim sequence() const = 0;
    /// A size that nothing tells.
    virtual Dim unknown() = 0;
};

/// OpDefinition::assume for ops whose first input has the type of their first output.
void assumeSameType(Assumptions& op);

}  // namespace kerf
