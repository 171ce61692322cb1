#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "engine/backends/gpu/view.h"
#include "engine/ir/lowering/program.h"

namespace kerf::gpu {

/// The type that a kernel holds a value of `type` in: 16-bit floats are widened.
DType registerType(DType type);
/// In kernel text: "f32", "i64". Bool and the 16-bit floats go by the name of their bits.
std::string_view typeName(DType type);
/// Kernel text that turns a stored element into a value, and back.
std::string fromStorage(DType storage, const std::string& element);
std::string toStorage(DType storage, const std::string& value);

struct Operand {
    int term;
    bool operator==(const Operand&) const = default;
};

struct Pointer {
    BufferId buffer;
    DType storage;
    bool written = false;
    bool operator==(const Pointer&) const = default;
};

/// Where a kernel reports bad data: two int64 from `position`, a flag and the value at fault.
struct FaultRecord {
    BufferId buffer;
    int64_t position;
};

/// Sizes and strides are arguments rather than text, so that one kernel can serve many shapes.
using Argument = std::variant<Operand, Index, Pointer, int64_t>;

/// Works out one value for each element of an expression.
struct Term {
    enum class Kind {
        Load,     ///< Reads arguments[0] at arguments[1]. It has no code.
        Formula,  ///< Cheap enough to work out more than once.
        Loop,
        Fold,  ///< Combines arguments[0] over a row; the whole row gets the result.
    };
    Kind kind = Kind::Formula;
    DType type = DType::Float32;
    /// Statements that set $r, in which $0, $1, ... stand for the arguments. A Fold's merge $0 into $r.
    std::string code{};
    std::vector<Argument> arguments{};
    std::string identity{};  ///< Where a Fold starts.

    /// Adds an argument, and gives what stands for it in `code`.
    std::string use(Argument argument);
    /// Text for the value at `position` in the view's buffer.
    std::string read(const View& view, const std::string& position);
    /// Text for a float32 number.
    std::string real(float value);
    /// Statements that report `value` as bad data.
    std::string report(const FaultRecord& fault, std::string_view value);
    bool operator==(const Term&) const = default;
};

/// A tensor that has not been computed yet. Ops are fused by building on it, until something needs it in memory.
struct Expression {
    Ints dims{};
    /// Each after those that it uses. The last is the result.
    std::vector<Term> terms{};
    /// Strides of the tensor that it mostly reads. Storing it in the same order keeps memory access sequential.
    Index layout{};
    /// The axes that its Fold terms run over.
    Ints rowAxes{};
    /// Those that it carries out.
    std::vector<InstructionId> instructions{};

    static Expression load(const View& view);
    static Expression of(Term term, const Ints& dims, const AxisOrder& order);

    DType type() const { return terms.back().type; }
    Operand result() const { return {int(terms.size()) - 1}; }
    AxisOrder order() const { return orderOf(dims, layout.strides); }
    /// Where it lies, if it is only a load.
    std::optional<View> view() const;
    bool has(Term::Kind kind) const;
    bool isCostly() const { return has(Term::Kind::Loop) || has(Term::Kind::Fold); }
    /// A measure of the arguments that its kernel would take.
    int indexCount() const;
    bool reads(DType storage) const;

    /// Makes `term` the result.
    Operand append(Term term);
    Operand append(DType type, std::string code, std::vector<Argument> arguments);
    /// Takes in the terms of an expression of the same dims, less those already here, and gives its result.
    Operand merge(const Expression& other);

    /// These are not for expressions with folds.
    Expression transposed(const Ints& perm) const;
    Expression sliced(const Ints& starts, const Ints& sizes, const Ints& steps) const;
    Expression broadcast(const Ints& to) const;
    std::optional<Expression> reshaped(const Ints& to) const;

private:
    Expression remapped(const Ints& to, const std::function<Index(const Index&)>& map) const;
};

}  // namespace kerf::gpu
