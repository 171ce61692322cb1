#pragma once

#include "engine/ir/shapes/dim_joins.h"
#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

/// Settles the types of a net's inputs from the hints and the file, and gives their symbols the spec's bounds.
class InputTypes {
public:
    /// Throws an Error for a hint that names nothing in the net.
    InputTypes(const Graph& graph, const ShapeHints& hints, const BoundShapeSpec& spec);

    /// Nothing where neither a hint nor the file gives it. Its dims have the names that they were given.
    std::optional<TensorType> given(ValueId input);
    /// Of the inputs for which a hint or the file gives one. The names in hints are the user's word, so one name there
    /// is one size; in the file, that takes an op that joins the two.
    AssumedTypes given(Joins joins);
    /// Whether the type comes from an example, whose batch the spec should replace.
    bool isScalableExample(ValueId input) const;
    /// Some hint differs from what the file declares, so the file's other shapes no longer apply.
    bool overridesFile() const { return m_overridesFile; }

    Dim batch() { return symbol("batch", DimType::Batch); }
    Dim sequence() { return symbol("seq", DimType::FeatureMaxDefault); }
    /// What a name in the file's stored shapes stands for, if the inputs give it one meaning.
    std::optional<Dim> meaningOf(const std::string& name) const;
    const std::map<std::string, DimType>& symbolTypes() const { return m_symbolTypes; }
    /// Adds a usual size for each symbol of an input's type that has no bound: one example, of text or an image.
    void assumeOpenSizes(const TensorType& type, AssumedSizes& sizes) const;

private:
    Dim symbol(const std::string& name, DimType type);
    Dim bounded(const std::string& name, const Value& input, int axis, int rank);

    const Graph& m_graph;
    const ShapeHints& m_hints;
    BoundShapeSpec m_spec;
    std::map<std::string, DimType> m_symbolTypes;
    std::map<std::string, std::optional<Dim>> m_meanings;
    bool m_overridesFile = false;
};

}  // namespace kerf
