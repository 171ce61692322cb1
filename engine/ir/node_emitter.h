#pragma once

#include <memory>
#include <optional>

#include "engine/ir/graph/graph.h"
#include "engine/ir/ops/elementwise.h"
#include "engine/ir/ops/matmul.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/normalize.h"

namespace kerf {

/// Replaces the attribute of that name, or adds it.
void putAttribute(Node& node, const std::string& name, Attribute::Data data);
void eraseAttributes(Node& node, std::initializer_list<std::string_view> names);

/// Adds canonical ops to a graph as the nodes of one format: the reverse of an OpDefinition. A call gives noValue where
/// the opset cannot say it in one node. The values that it makes are for the caller to name.
class NodeEmitter {
public:
    using Values = std::vector<ValueId>;
    using Attributes = std::vector<Attribute>;
    enum class Activation { Gelu, GeluTanh, HardSwish, Swish };

    explicit NodeEmitter(Graph& graph) : m_graph(graph) {}
    virtual ~NodeEmitter() = default;

    ValueId weight(WeightPtr weight, std::string name = {});
    ValueId constant(const Tensor& tensor, std::string name = {});
    Values addAll(Node node, int outputCount);
    ValueId add(std::string type, Values inputs, Attributes attributes = {});
    /// The same op on other inputs, with its first output only.
    ValueId repeat(Node node, Values inputs);

    /// Holds for every value of the shapes' symbols. `rest` is an axis of `to` beside which no dim is ever 0.
    ValueId reshape(ValueId x, const Shape& from, const Shape& to, std::optional<size_t> rest = {});
    ValueId slice(ValueId x, const Shape& from, const Slice& op);
    /// Add, Sub, Mul or Div, broadcasting as NumPy does.
    ValueId arithmetic(Fn fn, ValueId a, ValueId b);
    ValueId concat(Values parts, int axis) { return add("Concat", std::move(parts), {{"axis", int64_t{axis}}}); }

    virtual ValueId copy(ValueId x) = 0;
    virtual ValueId cast(ValueId x, DType from, DType to) = 0;
    virtual ValueId transpose(ValueId x, const Ints& perm) = 0;
    virtual Values split(ValueId x, int axis, const Ints& sizes) = 0;
    /// The product of two matrices, plus a bias that broadcasts to it. `isRow` says that the bias is a whole row.
    virtual ValueId linear(const MatMul& op, ValueId a, ValueId b, ValueId bias, bool isRow) = 0;
    /// `scale` and `bias` have the shape of the normalized axes. `bias` may be noValue.
    virtual ValueId normalize(const Normalize& op, ValueId x, ValueId scale, ValueId bias) = 0;
    virtual ValueId activation(Activation kind, ValueId x) = 0;
    /// Makes a matrix product read an operand of `rank` with its last two axes swapped. False if it has no such flag.
    virtual bool flipOperand(Node& node, int index, int rank) = 0;
    /// Gives a convolution or pool explicit pads, all starts and then all ends, and makes it round its size down.
    virtual void setPads(Node& node, const Ints& pads) = 0;

protected:
    /// A negative position counts from the end, and no `end` means all the rest.
    struct Range {
        int64_t axis;
        int64_t start;
        std::optional<int64_t> end;
        int64_t step;
    };

    static void flip(Node& node, const std::string& flag);

    /// Sets the node's row and opset.
    virtual void bind(Node& node) const = 0;
    virtual bool broadcasts() const = 0;
    /// In `dims`, 0 copies a dim and -1 takes the rest.
    virtual ValueId reshapeTo(ValueId x, const Ints& dims) = 0;
    virtual ValueId squeeze(ValueId x, const Ints& axes, bool inserts) = 0;
    virtual ValueId sliceRanges(ValueId x, int rank, const std::vector<Range>& ranges) = 0;

private:
    Graph& m_graph;
};

}  // namespace kerf
