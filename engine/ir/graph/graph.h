#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/ir/graph/tensor.h"

namespace kerf {

/// Positions in Graph::nodes and Graph::values. They index vectors, but an int or the other id does not convert to
/// them.
enum NodeId : int32_t { noNode = -1 };
enum ValueId : int32_t { noValue = -1 };

struct OpDefinition;
struct Graph;
using GraphPtr = std::shared_ptr<const Graph>;

/// What a file held for a node, value, graph or model. Only its own format looks inside, to save with nothing lost.
struct SourceRecord {
    virtual ~SourceRecord() = default;
};
using RecordPtr = std::shared_ptr<const SourceRecord>;

struct Attribute {
    /// std::monostate stands for kinds that Kerf keeps but does not read. Very long lists of numbers come as a Weight.
    using Data = std::variant<std::monostate, int64_t, float, std::string, Ints, std::vector<float>,
                              std::vector<std::string>, WeightPtr, GraphPtr>;
    std::string name;
    Data data{};
    /// Its position in the source record, which a writer then copies. Code that changes `data` resets it to -1.
    int sourceIndex = -1;

    template <class T>
    const T* as() const {
        return std::get_if<T>(&data);
    }
};

/// One line for people; long lists are cut short.
std::string toString(const Attribute& attribute);

/// One version of a blob.
struct Value {
    std::string name;    ///< Its SSA name, unique in its graph.
    std::string source;  ///< Its name in the file, which is also how callers name the net's inputs and outputs.
    NodeId producer = noNode;
    /// For an initializer, or a blob of the init net. A value that is also in Graph::inputs has it as its default.
    WeightPtr weight{};
    /// What the file says of it, which may be wrong. A dim that the file leaves unknown is a symbol named "?".
    std::optional<TensorType> declared{};
    /// The declared shape is only one that works, as in value_info.json: the net itself takes other sizes too.
    bool declaredIsExample = false;
    /// The element type, where the file gives that but no shape.
    DType declaredDType = DType::Unknown;
    /// The earlier version that this one must overwrite, for Caffe2 ops that only work in place.
    ValueId overwrites = noValue;
    RecordPtr record{};
};

/// One op of the user's net.
struct Node {
    std::string type;
    std::string name{};
    std::string domain{};           ///< ONNX only; empty for the standard domain.
    int opset = 0;                  ///< ONNX only: the version of `domain` that the model imports.
    std::vector<ValueId> inputs{};  ///< An optional input or output that is left out is noValue.
    std::vector<ValueId> outputs{};
    /// Values that its nested nets read. Each stands for the one of the same `source` in a nested Graph::captures.
    std::vector<ValueId> captures{};
    std::vector<Attribute> attributes{};
    const OpDefinition* row = nullptr;  ///< Its meaning; null for an op that Kerf does not know.
    RecordPtr record{};

    const Attribute* attribute(std::string_view attributeName) const;
    /// The inputs that are present, then the captures. Use this wherever a missed reader would be a bug.
    std::vector<ValueId> reads() const;
};

/// A net in SSA form. Nodes are in an order in which they can run. Shared graphs are never changed.
struct Graph {
    std::string name{};
    std::vector<Node> nodes{};
    std::vector<Value> values{};
    std::vector<ValueId> inputs{};
    std::vector<ValueId> outputs{};
    std::vector<ValueId> captures{};  ///< In a nested net: values that come from the net around it.
    RecordPtr record{};

    ValueId addValue(Value value);
    /// Also makes the node the producer of its outputs.
    NodeId addNode(Node node);
    /// By SSA name, or else the last version of a blob. Takes linear time.
    ValueId findValue(std::string_view valueName) const;
    /// The node's name, or that of its first output where it has none.
    const std::string& label(NodeId node) const;
    /// `Conv "conv1"`, for messages.
    std::string describe(NodeId node) const;
};

/// Who reads each value of a graph, captures included.
class Readers {
public:
    explicit Readers(const Graph& graph);
    /// In node order, each node once.
    std::span<const NodeId> of(ValueId value) const {
        return {m_nodes.data() + m_starts[value], m_nodes.data() + m_starts[value + 1]};
    }
    bool isOutput(ValueId value) const { return m_isOutput[value]; }

private:
    std::vector<int> m_starts;
    std::vector<NodeId> m_nodes;
    std::vector<bool> m_isOutput;
};

/// A net of its own that holds `nodes`, given in an order in which they can run, and gives `outputs`. Weights come
/// along; whatever else the nodes read and do not make becomes an input, in order of first use. Names are unchanged.
Graph extractGraph(const Graph& graph, std::span<const NodeId> nodes, std::span<const ValueId> outputs);

/// The nodes that `values` depend on, in order. The walk does not go past `stopAt`.
std::vector<NodeId> nodesFeeding(const Graph& graph, std::span<const ValueId> values,
                                 std::span<const ValueId> stopAt = {});

}  // namespace kerf
