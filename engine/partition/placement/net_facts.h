#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/partition/placement/support.h"
#include "engine/partition/plan/plan.h"

namespace kerf {

/// What every cut of one net needs, in flat arrays.
class NetFacts {
public:
    explicit NetFacts(ShapesPtr shapes);

    const ShapesPtr& shapes() const { return m_shapes; }
    const Graph& graph() const { return *m_shapes->graph; }
    const Readers& readers() const { return m_readers; }
    int opCount() const { return int(m_typeOf.size()); }

    /// Each value once, captures included.
    std::span<const ValueId> reads(int op) const {
        return {m_reads.data() + m_readStarts[op], m_reads.data() + m_readStarts[op + 1]};
    }
    /// The ops that must run first: producers, the readers of what it overwrites, and the stateful op before it.
    std::span<const NodeId> predecessors(int op) const {
        return {m_before.data() + m_beforeStarts[op], m_before.data() + m_beforeStarts[op + 1]};
    }

    /// It is stored in the net, and callers cannot replace it.
    bool isWeight(ValueId value) const { return m_kinds[value] == Kind::Weight; }
    /// An ONNX initializer that is also an input. Callers may replace it, but seldom do.
    bool isDefault(ValueId value) const { return m_kinds[value] == Kind::Default; }
    /// A weight, a default, or what follows from weights and fixed shapes. A device gets it once, not on every run.
    bool isConstant(ValueId value) const { return m_kinds[value] != Kind::Data; }
    /// It reads and writes only constants.
    bool isConstantOp(int op) const { return m_constantOps[op]; }
    /// Kerf does not know it, or an op in its nested nets.
    bool isUnknownOp(int op) const;
    /// A Tile or Expand that repeats one row along the batch.
    bool widensOneRow(int op) const;

    const Estimate& bytes(ValueId value) const { return m_bytes[value]; }
    const Cost& cost(int op) const { return m_shapes->nodes[op].cost; }
    /// Of the weights in the op's branches, loop body or function.
    double nestedWeightBytes(int op) const { return m_nestedWeightBytes[op]; }
    /// Of the tensors other than constants that are alive while the op runs, when the net runs in its own order.
    double liveBytes(int op) const { return m_liveBytes[op]; }

    /// The net's op types, each once.
    const std::vector<std::string>& types() const { return m_types; }
    int typeOf(int op) const { return m_typeOf[op]; }

    /// noNode or noValue where the net has no such thing.
    NodeId find(const OpRef& op) const;
    ValueId findValue(const std::string& name) const;

    /// Worked out once for each target.
    std::shared_ptr<const Support> supportOf(const Target& target) const;

private:
    enum class Kind : uint8_t { Data, Weight, Default, Constant };

    void measureValues();
    void linkOps();
    void measureOps();

    ShapesPtr m_shapes;
    Readers m_readers;
    std::vector<int> m_readStarts{0};
    std::vector<ValueId> m_reads;
    std::vector<int> m_beforeStarts{0};
    std::vector<NodeId> m_before;
    std::vector<Kind> m_kinds;
    std::vector<bool> m_constantOps;
    std::vector<Estimate> m_bytes;
    std::vector<double> m_nestedWeightBytes;
    std::vector<double> m_liveBytes;
    std::vector<std::string> m_types;
    std::vector<int> m_typeOf;

    mutable std::once_flag m_named;
    mutable std::unordered_map<std::string_view, ValueId> m_valuesByName;
    mutable std::mutex m_mutex;
    mutable std::vector<std::pair<Target, std::shared_ptr<const Support>>> m_support;
};

}  // namespace kerf
