#pragma once

#include "engine/ir/dialect.h"
#include "engine/partition/exports/exports.h"
#include "engine/partition/exports/node_appender.h"

namespace kerf {

/// The part of a dialect that writes a whole cut as one net. Without it, a cut can still be exported as parts.
class CutFormat : public DialectPart {
public:
    /// Throws an Error if the model's dialect has none.
    static const CutFormat& of(const Model& model) {
        const auto* format = model.dialect->find<CutFormat>();
        require(format != nullptr, "a net in {} format cannot hold a cut", model.dialect->name());
        return *format;
    }

    /// The net with each offloaded group as one op. saveModel() saves it, and Kerf opens and runs it again.
    virtual Model cutNet(const Partition& partition, const std::string& modelId) const = 0;
    /// The net with each op's place in it.
    virtual Model placedNet(const Partition& partition) const = 0;
    /// The net with each op's position, in a format whose runtimes go by a stored one.
    virtual Model withPositions(const Model& model) const { return model; }
    virtual Model withShapes(const Model& model, const Shapes& shapes) const = 0;
    /// The net as text, without its weights.
    virtual std::string text(const Model& model) const = 0;
    /// Repeats `row` along axis 0 to give a tensor of `type`. Where that dim is dynamic, `like` has it as its first.
    virtual ValueId tile(NodeAppender& net, ValueId row, const TensorType& type, ValueId like) const = 0;
};

}  // namespace kerf
