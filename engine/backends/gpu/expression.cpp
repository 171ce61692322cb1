#include "engine/backends/gpu/expression.h"

#include <algorithm>
#include <bit>

namespace kerf::gpu {

DType registerType(DType type) { return type == DType::Float16 || type == DType::BFloat16 ? DType::Float32 : type; }

std::string_view typeName(DType type) {
    switch (type) {
    case DType::Float32: return "f32";
    case DType::Float64: return "f64";
    case DType::Int8: return "i8";
    case DType::Int16: return "i16";
    case DType::Int32: return "i32";
    case DType::Int64: return "i64";
    case DType::Bool:
    case DType::UInt8: return "u8";
    case DType::Float16:
    case DType::BFloat16:
    case DType::UInt16: return "u16";
    case DType::UInt32: return "u32";
    case DType::UInt64: return "u64";
    default: return {};
    }
}

std::string fromStorage(DType storage, const std::string& element) {
    if (storage == registerType(storage)) return element;
    return fmt::format("{}({})", storage == DType::Float16 ? "fromHalf" : "fromBFloat", element);
}

std::string toStorage(DType storage, const std::string& value) {
    if (storage == registerType(storage)) return value;
    return fmt::format("{}({})", storage == DType::Float16 ? "toHalf" : "toBFloat", value);
}

std::string Term::use(Argument argument) {
    arguments.push_back(std::move(argument));
    return fmt::format("${}", arguments.size() - 1);
}

std::string Term::read(const View& view, const std::string& position) {
    return fromStorage(view.storage, fmt::format("{}[{}]", use(Pointer{view.buffer, view.storage}), position));
}

std::string Term::real(float value) {
    return fmt::format("floatOfBits({})", use(int64_t{std::bit_cast<int32_t>(value)}));
}

std::string Term::report(const FaultRecord& fault, std::string_view value) {
    const std::string records = use(Pointer{fault.buffer, DType::Int64, true});
    return fmt::format("{0}[{1}] = 1; {0}[{1} + 1] = {2};", records, use(fault.position), value);
}

Expression Expression::load(const View& view) {
    const Index at = view.at.broadcast(view.dims, view.dims);
    const Term term{Term::Kind::Load, registerType(view.storage), {}, {Pointer{view.buffer, view.storage}, at}};
    return {view.dims, {term}, at};
}

Expression Expression::of(Term term, const Ints& dims, const AxisOrder& order) {
    const Index layout = View::dense(noBuffer, term.type, dims, order).at;
    return {dims, {std::move(term)}, layout};
}

std::optional<View> Expression::view() const {
    if (terms.size() != 1 || terms[0].kind != Term::Kind::Load) return std::nullopt;
    const auto& pointer = std::get<Pointer>(terms[0].arguments[0]);
    return View{pointer.buffer, pointer.storage, dims, std::get<Index>(terms[0].arguments[1])};
}

bool Expression::has(Term::Kind kind) const { return std::ranges::count(terms, kind, &Term::kind) > 0; }

int Expression::indexCount() const {
    int count = 0;
    for (const Term& term : terms) {
        for (const Argument& argument : term.arguments) count += std::holds_alternative<Index>(argument);
    }
    return count;
}

bool Expression::reads(DType storage) const {
    for (const Term& term : terms) {
        for (const Argument& argument : term.arguments) {
            const auto* pointer = std::get_if<Pointer>(&argument);
            if (pointer && pointer->storage == storage) return true;
        }
    }
    return false;
}

Operand Expression::append(Term term) {
    terms.push_back(std::move(term));
    return result();
}

Operand Expression::append(DType type, std::string code, std::vector<Argument> arguments) {
    return append({Term::Kind::Formula, type, std::move(code), std::move(arguments)});
}

Operand Expression::merge(const Expression& other) {
    std::vector<int> places;
    for (Term term : other.terms) {
        for (Argument& argument : term.arguments) {
            if (auto* operand = std::get_if<Operand>(&argument)) operand->term = places[operand->term];
        }
        places.push_back(int(std::ranges::find(terms, term) - terms.begin()));
        if (places.back() == int(terms.size())) terms.push_back(std::move(term));
    }
    if (other.has(Term::Kind::Fold)) rowAxes = other.rowAxes;
    for (const InstructionId id : other.instructions) {
        if (std::ranges::count(instructions, id) == 0) instructions.push_back(id);
    }
    return {places.back()};
}

Expression Expression::remapped(const Ints& to, const std::function<Index(const Index&)>& map) const {
    Expression result = *this;
    result.dims = to;
    result.layout = map(layout);
    for (Term& term : result.terms) {
        for (Argument& argument : term.arguments) {
            if (auto* index = std::get_if<Index>(&argument)) *index = map(*index);
        }
    }
    return result;
}

Expression Expression::transposed(const Ints& perm) const {
    return remapped(permuted(dims, perm), [&](const Index& index) { return index.transposed(perm); });
}

Expression Expression::sliced(const Ints& starts, const Ints& sizes, const Ints& steps) const {
    return remapped(sizes, [&](const Index& index) { return index.sliced(starts, steps); });
}

Expression Expression::broadcast(const Ints& to) const {
    return remapped(to, [&](const Index& index) { return index.broadcast(dims, to); });
}

std::optional<Expression> Expression::reshaped(const Ints& to) const {
    Expression source = *this;
    if (!layout.reshaped(dims, to)) source.layout = View::dense(noBuffer, type(), dims, rowMajor(int(dims.size()))).at;
    bool linear = true;
    Expression result = source.remapped(to, [&](const Index& index) {
        const std::optional<Index> moved = index.reshaped(dims, to);
        linear = linear && moved;
        return moved.value_or(index);
    });
    if (!linear) return std::nullopt;
    return result;
}

}  // namespace kerf::gpu
