#pragma once

#include <string_view>

namespace kerf {

class Assumptions;
class NodeReader;

/// What an op is for, which decides its colour.
enum class OpKind {
    Layer,  ///< Convolutions, matrix products, recurrent layers, attention.
    Activation,
    Normalization,
    Pool,
    Math,
    Shape,   ///< Moves or regroups elements: Reshape, Transpose, Concat, Slice.
    Lookup,  ///< Gather, Scatter, embeddings.
    Quantization,
    Control,
    Constant,  ///< Makes a tensor from nothing but attributes and shapes.
    Detection,
    Training,
    Unknown,
};

std::string_view toString(OpKind kind);

/// The meaning of one op type of one format.
struct OpDefinition {
    std::string_view type;
    OpKind kind;
    /// Names of the inputs and outputs, for people: "X, W, B -> Y". A last name ending in "..." repeats.
    std::string_view signature;
    /// What the op does, in a line.
    std::string_view summary;
    /// Says the same in canonical ops. It is called once every input's type is known.
    void (*lower)(NodeReader&);
    /// Works backwards: says what inputs of unknown type must be. Most rows have none.
    void (*assume)(Assumptions&) = nullptr;
    /// An attribute that `lower` leaves unread makes the op unsupported, since it might change the result.
    bool strictAttributes = false;
};

/// From the row's signature; empty where it gives no name.
std::string_view inputName(const OpDefinition& row, int index);
std::string_view outputName(const OpDefinition& row, int index);

}  // namespace kerf
