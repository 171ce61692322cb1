#pragma once

#include <string>
#include <unordered_map>

#include "engine/ir/graph/model.h"
#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

/// The common base of everything that lowers a net to a backend. Its members keep Caffe2's names.
class BackendTransformerBase {
public:
    using NameMap = std::unordered_map<std::string, std::string>;

    virtual ~BackendTransformerBase() = default;

    /// The net as the backend takes it.
    virtual Model transform(const Progress& progress) const = 0;

    /// From the SSA name of each input and weight to its name in the file, and back.
    const NameMap& input_mapping() const { return m_inputMapping; }
    const NameMap& reverse_input_mapping() const { return m_reverseInputMapping; }

    /// The net argument `model_id`, a string or an integer. Else "unnamed_N", where N follows from the net's ops.
    static std::string getModelId(const Model& model);
    /// These three ask the dialect's CutFormat: the net with each op's position, with its shapes, and as text with
    /// both.
    static Model annotateOpIndex(const Model& model);
    static Model addShapeToNet(const Model& model, const Shapes& shapes);
    static std::string dumpNet(const Model& model, const Shapes& shapes);

protected:
    /// Readers give nets in SSA form, so this records how they renamed the inputs. It takes hints under either name of
    /// an input, and gives them as inferShapes() needs them.
    ShapeHints ssaRewriteAndMapNames(const Model& model, const ShapeHints& hints);
    static ShapesPtr inferShapes(const Model& model, const ShapeHints& hints, const BoundShapeSpec& spec,
                                 const Progress& progress);

private:
    NameMap m_inputMapping;
    NameMap m_reverseInputMapping;
};

}  // namespace kerf
