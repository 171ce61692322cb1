#include "engine/backends/gpu/formulas.h"

#include "engine/ir/ops/compute_type.h"

namespace kerf::gpu {
namespace {

/// `{T}` is the operands' type.
std::string_view formulaOfAnyType(Fn fn) {
    switch (fn) {
    case Fn::Neg: return "$r = -$0;";
    case Fn::Sign: return "$r = $0 > 0 ? ({T})1 : $0 < 0 ? ({T})-1 : $0;";
    case Fn::Relu: return "$r = $0 < 0 ? ({T})0 : $0;";
    case Fn::Not: return "$r = $0 == 0;";
    case Fn::IsNaN: return "$r = $0 != $0;";
    case Fn::Add: return "$r = $0 + $1;";
    case Fn::Sub: return "$r = $0 - $1;";
    case Fn::Mul: return "$r = $0 * $1;";
    case Fn::Min: return "$r = $0 < $1 || $0 != $0 ? $0 : $1;";
    case Fn::Max: return "$r = $0 > $1 || $0 != $0 ? $0 : $1;";
    case Fn::PRelu: return "$r = $0 < 0 ? $0 * $1 : $0;";
    case Fn::Equal: return "$r = $0 == $1;";
    case Fn::Less: return "$r = $0 < $1;";
    case Fn::LessOrEqual: return "$r = $0 <= $1;";
    case Fn::And: return "$r = $0 != 0 && $1 != 0;";
    case Fn::Or: return "$r = $0 != 0 || $1 != 0;";
    case Fn::Xor: return "$r = ($0 != 0) != ($1 != 0);";
    case Fn::Where: return "$r = $0 != 0 ? $1 : $2;";
    default: return {};
    }
}

/// `{f}` is the suffix of a literal.
std::string_view formulaOfFloats(Fn fn) {
    switch (fn) {
    case Fn::Abs: return "$r = fabs($0);";
    case Fn::Floor: return "$r = floor($0);";
    case Fn::Ceil: return "$r = ceil($0);";
    case Fn::Round: return "$r = rint($0);";
    case Fn::Sqrt: return "$r = sqrt($0);";
    case Fn::Exp: return "$r = exp($0);";
    case Fn::Log: return "$r = log($0);";
    case Fn::Log1p: return "$r = log1p($0);";
    case Fn::Erf: return "$r = erf($0);";
    case Fn::Sigmoid: return "$r = 1 / (1 + exp(-$0));";
    case Fn::Tanh: return "$r = tanh($0);";
    case Fn::Softplus: return "$r = ($0 > 0 ? $0 : ({T})0) + log1p(exp(-fabs($0)));";
    case Fn::Gelu: return "$r = 0.5{f} * $0 * (1 + erf($0 * 0.70710678118654752{f}));";
    case Fn::GeluTanh:
        return "$r = 0.5{f} * $0 * (1 + tanh(0.79788456080286536{f} * ($0 + 0.044715{f} * $0 * $0 * $0)));";
    case Fn::Sin: return "$r = sin($0);";
    case Fn::Cos: return "$r = cos($0);";
    case Fn::Tan: return "$r = tan($0);";
    case Fn::Asin: return "$r = asin($0);";
    case Fn::Acos: return "$r = acos($0);";
    case Fn::Atan: return "$r = atan($0);";
    case Fn::Sinh: return "$r = sinh($0);";
    case Fn::Cosh: return "$r = cosh($0);";
    case Fn::Asinh: return "$r = asinh($0);";
    case Fn::Acosh: return "$r = acosh($0);";
    case Fn::Atanh: return "$r = atanh($0);";
    case Fn::Div: return "$r = $0 / $1;";
    case Fn::Pow: return "$r = $1 == 2 ? $0 * $0 : $1 == 3 ? $0 * $0 * $0 : pow($0, $1);";
    case Fn::Mod: return "$r = fmod($0, $1); if ($r != 0 && ($r < 0) != ($1 < 0)) $r += $1;";
    case Fn::Fmod: return "$r = fmod($0, $1);";
    case Fn::Elu: return "$r = $0 < 0 ? $1 * expm1($0) : $0;";
    default: return formulaOfAnyType(fn);
    }
}

/// Dividing the lowest integer by -1 traps on some hardware. The caller checks for divisors of zero.
std::string_view formulaOfIntegers(Fn fn) {
    switch (fn) {
    case Fn::Abs: return "$r = $0 < 0 ? -$0 : $0;";
    case Fn::BitNot: return "$r = ~$0;";
    case Fn::BitAnd: return "$r = $0 & $1;";
    case Fn::BitOr: return "$r = $0 | $1;";
    case Fn::BitXor: return "$r = $0 ^ $1;";
    case Fn::ShiftLeft: return "$r = (u64)$1 < 64 ? (u64)$0 << $1 : 0;";
    case Fn::ShiftRight: return "$r = (u64)$1 < 8 * sizeof($0) ? $0 >> $1 : $0 < 0 ? ({T})-1 : ({T})0;";
    case Fn::Div: return "$r = $1 < 0 && $1 + 1 == 0 ? -$0 : $0 / $1;";
    case Fn::Fmod: return "$r = $1 < 0 && $1 + 1 == 0 ? 0 : $0 % $1;";
    case Fn::Mod: return "$r = $1 < 0 && $1 + 1 == 0 ? 0 : $0 % $1; if ($r != 0 && ($r < 0) != ($1 < 0)) $r += $1;";
    default: return formulaOfAnyType(fn);
    }
}

std::string_view formulaOf(Fn fn, DType type) { return isFloat(type) ? formulaOfFloats(fn) : formulaOfIntegers(fn); }

Operand fold(Expression& expression, Reduce::Kind kind, Operand operand) {
    const DType type = expression.terms[operand.term].type;
    return expression.append({Term::Kind::Fold, type, foldStep(kind, "$r", "$0"), {operand}, foldIdentity(kind, type)});
}

Operand mean(Expression& expression, Operand operand) {
    const DType type = expression.terms[operand.term].type;
    const int64_t length = product(permuted(expression.dims, expression.rowAxes));
    const int64_t divisor = isFloat(type) ? length : std::max<int64_t>(length, 1);
    const Operand sum = fold(expression, Reduce::Kind::Sum, operand);
    return expression.append(type, fmt::format("$r = $0 / ({})$1;", typeName(type)), {sum, divisor});
}

}  // namespace

bool hasFormula(Fn fn, DType type) { return !formulaOf(fn, type).empty(); }

std::optional<Expression> literal(const Tensor& constant) {
    const DType type = registerType(constant.dtype());
    if (constant.size() != 1 || type == DType::Float64) return std::nullopt;
    const double value = constant.item();
    if (!isFloat(type) && std::abs(value) > std::numeric_limits<int32_t>::max()) return std::nullopt;
    Term term{.type = type};
    term.code = fmt::format("$r = {};", isFloat(type) ? term.real(float(value)) : term.use(int64_t(value)));
    return Expression{constant.dims(), {term}, {Ints(constant.rank(), 0)}};
}

Expression elementwise(Fn fn, std::span<const Expression> operands) {
    const auto extent = [](const Expression& operand) {
        return operand.dims.size() -
               std::ranges::count(operand.layout.broadcast(operand.dims, operand.dims).strides, 0);
    };
    Expression result{operands[0].dims, {}, std::ranges::max_element(operands, {}, extent)->layout};
    std::vector<Argument> arguments;
    for (const Expression& operand : operands) arguments.emplace_back(result.merge(operand));

    const DType type = operands.back().type();
    std::string code = fmt::format(fmt::runtime(formulaOf(fn, type)), fmt::arg("T", typeName(type)),
                                   fmt::arg("f", type == DType::Float32 ? "f" : ""));
    if (type == DType::Bool) code += " $r = $r != 0;";
    result.append(givesBool(fn) ? DType::Bool : type, code, arguments);
    return result;
}

Expression checkedDivisor(Expression x, const FaultRecord& fault) {
    Term term{.type = x.type(), .arguments = {x.result()}};
    term.code = fmt::format("$r = $0; if ($0 == 0) {{ $r = 1; {} }}", term.report(fault, "0"));
    x.append(term);
    return x;
}

Expression convert(Expression x, DType to) {
    if (to == x.type()) return x;
    std::string value = fmt::format("({})$0", typeName(registerType(to)));
    if (to == DType::Bool) {
        value = "$0 != 0";
    } else if (isFloat(to)) {
        value = fromStorage(to, toStorage(to, value));
    } else if (isFloat(x.type()) && to != DType::UInt64) {
        // As on the host, NaN and whatever is out of range become the lowest integer, which then wraps.
        const bool wide = elementSize(to) == 8 || to == DType::UInt32;
        value = fmt::format("({0})({1})(fabs($0) < {2} ? $0 : -{2})", typeName(to), wide ? "i64" : "i32",
                            wide ? "9223372036854775808.0f" : "2147483648.0f");
    }
    x.append(registerType(to), fmt::format("$r = {};", value), {x.result()});
    return x;
}

Expression softmax(const Softmax& op, Expression x) {
    const DType type = x.type();
    const Operand input = x.result();
    x.rowAxes = {op.axis};
    const Operand shifted = x.append(type, "$r = $0 - $1;", {input, fold(x, Reduce::Kind::Max, input)});
    const Operand power = x.append(type, "$r = exp($0);", {shifted});
    const Operand sum = fold(x, Reduce::Kind::Sum, power);
    op.log ? x.append(type, "$r = $0 - log($1);", {shifted, sum}) : x.append(type, "$r = $0 * (1 / $1);", {power, sum});
    return x;
}

Expression normalize(const Normalize& op, Expression x) {
    const DType type = x.type();
    Operand centered = x.result();
    x.rowAxes.clear();
    for (int axis = op.axis; axis < std::ssize(x.dims); ++axis) x.rowAxes.push_back(axis);
    if (op.centered) centered = x.append(type, "$r = $0 - $1;", {centered, mean(x, centered)});
    const Operand variance = mean(x, x.append(type, "$r = $0 * $0;", {centered}));
    Term scaled{.type = type, .arguments = {centered, variance}};
    scaled.code = fmt::format("$r = $0 * (1 / sqrt($1 + {}));", scaled.real(op.epsilon));
    x.append(scaled);
    return x;
}

Expression reduce(const Reduce& op, Expression x) {
    const DType type = x.type();
    if (op.kind != Reduce::Kind::Max && op.kind != Reduce::Kind::Min) x = convert(std::move(x), computeType(type));
    x.rowAxes = op.axes;
    op.kind == Reduce::Kind::Mean ? mean(x, x.result()) : fold(x, op.kind, x.result());
    return convert(std::move(x), type);
}

std::string foldStep(Reduce::Kind kind, const std::string& into, const std::string& value) {
    switch (kind) {
    case Reduce::Kind::Max: return fmt::format("if ({1} > {0} || {1} != {1}) {0} = {1};", into, value);
    case Reduce::Kind::Min: return fmt::format("if ({1} < {0} || {1} != {1}) {0} = {1};", into, value);
    case Reduce::Kind::Product: return fmt::format("{} *= {};", into, value);
    default: return fmt::format("{} += {};", into, value);
    }
}

std::string foldIdentity(Reduce::Kind kind, DType type) {
    if (type == DType::Bool) return kind == Reduce::Kind::Min ? "1" : "0";
    const int valueBits = elementSize(type) * 8 - isSigned(type);
    const std::string largest = fmt::format("({})(~(u64)0 >> {})", typeName(type), 64 - valueBits);
    switch (kind) {
    case Reduce::Kind::Max: return isFloat(type) ? "-INFINITY" : "~" + largest;
    case Reduce::Kind::Min: return isFloat(type) ? "INFINITY" : largest;
    case Reduce::Kind::Product: return "1";
    default: return "0";
    }
}

}  // namespace kerf::gpu
