#pragma once

#include <set>

#include "engine/ir/dialect.h"
#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

/// Declares the types of the tensors at which a net is cut into parts.
class BoundaryTypes {
public:
    explicit BoundaryTypes(const Shapes& shapes) : m_shapes(shapes) {}
    virtual ~BoundaryTypes() = default;

    /// The graph to take parts from, with the same ids.
    virtual GraphPtr graph() const { return m_shapes.graph; }
    /// Whether enough is known of the value for it to be an input of a part.
    virtual bool canDeclare(ValueId /*id*/) const { return true; }
    /// `copy` stands for the value `id`. `inferred` may be null.
    virtual void declare(Value& copy, ValueId /*id*/, const TensorType* inferred) const {
        if (inferred) copy.declared = *inferred;
    }

protected:
    const Shapes& shapes() const { return m_shapes; }

private:
    const Shapes& m_shapes;
};

/// Keeps the types that a file stores true through edits and cuts. The defaults are for a format whose runtimes take
/// them only as examples.
class StoredTypes : public DialectPart {
public:
    /// The dialect's own, or else the defaults. `dialect` may be null.
    static const StoredTypes& of(const Dialect* dialect);

    virtual std::unique_ptr<BoundaryTypes> boundaryTypes(const Shapes& shapes) const {
        return std::make_unique<BoundaryTypes>(shapes);
    }
    /// The net after an edit that may have changed what `ops` give. `keepsRanks` says that the edit has left ranks and
    /// element types as they were.
    virtual Graph afterEdit(Graph edited, const Shapes& /*before*/, std::span<const NodeId> /*ops*/,
                            bool /*keepsRanks*/) const {
        return edited;
    }
    /// The graph of `shapes`, with the same ids, whose inputs declare the types that they have there.
    virtual Graph withInputTypes(const Shapes& shapes, std::span<const ValueId> inputs) const;
    /// The graph of `shapes` as it must be written. Throws an Error that names an input or output whose type is needed
    /// and unknown, unless it is in `untyped`. Without `trustsShapes`, they follow from guessed inputs.
    virtual GraphPtr forSaving(const Shapes& shapes, bool /*trustsShapes*/,
                               const std::set<std::string>& /*untyped*/) const {
        return shapes.graph;
    }
    /// A line for each input or output whose declared type some readers will refuse.
    virtual std::vector<std::string> warnings(const Graph& /*graph*/) const { return {}; }
};

TensorType withUnknownDims(TensorType type);

}  // namespace kerf
