#include "engine/backends/gpu/lookups.h"

#include <utility>

namespace kerf::gpu {
namespace {

constexpr int64_t lengthsInBlock = 256;

/// The view's position with one axis left at its start.
Index without(const View& view, int axis) {
    Index index = view.at;
    index.strides[axis] = 0;
    return index;
}

/// Text for the element `step` places along `axis` from `start`.
std::string readAlong(Term& term, const View& view, const Index& start, int axis, std::string_view step) {
    const std::string base = term.use(start);
    return term.read(view, fmt::format("{} + (Index)({}) * {}", base, step, term.use(view.at.strides[axis])));
}

std::string readVector(Term& term, const View& vector, std::string_view position) {
    const std::string base = term.use(vector.at.offset);
    return term.read(vector, fmt::format("{} + (Index)({}) * {}", base, position, term.use(vector.at.strides[0])));
}

/// Text that brings the coordinate `at` into [0, size).
std::string_view foldIntoRange(Pad::Mode mode) {
    switch (mode) {
    case Pad::Mode::Edge: return "at = at < 0 ? 0 : at >= size ? size - 1 : at;";
    case Pad::Mode::Wrap: return "at = (at % size + size) % size;";
    case Pad::Mode::Reflect:
        return "const Index period = size > 1 ? 2 * size - 2 : 1; at = (at < 0 ? -at : at) % period; "
               "if (at >= size) at = period - at;";
    default: return "inside = inside && at >= 0 && at < size;";
    }
}

}  // namespace

std::string multiplyAdd(DType type, const std::string& sum, const std::string& a, const std::string& b) {
    return fmt::format(fmt::runtime(isFloat(type) ? "{0} = fma({1}, {2}, {0});" : "{} += {} * {};"), sum, a, b);
}

Expression gather(const Gather& op, const View& data, const View& indices, const Ints& dims, const FaultRecord& fault) {
    Index start = data.at, lookup{Ints(dims.size(), 0), indices.at.offset};
    start.strides.insert(start.strides.erase(start.strides.begin() + op.axis), indices.rank(), 0);
    std::ranges::copy(indices.at.strides, lookup.strides.begin() + op.axis);

    Term term{.type = registerType(data.storage)};
    term.code = fmt::format("const i64 given = {};", term.read(indices, term.use(lookup)));
    term.code +=
        fmt::format("const i64 size = {}, at = given < 0 ? given + size : given;", term.use(data.dims[op.axis]));
    term.code += fmt::format("if (at < 0 || at >= size) {{ $r = 0; {} }}", term.report(fault, "given"));
    term.code += fmt::format(" else $r = {};", readAlong(term, data, start, op.axis, "at"));
    return Expression::of(term, dims, rowMajor(int(dims.size())));
}

Expression pad(const Pad& op, const View& x, const std::optional<View>& filler, const Ints& dims) {
    Term term{.type = registerType(x.storage)};
    Index start = x.at;
    std::string steps;
    for (int axis = 0; axis < x.rank(); ++axis) {
        const int64_t before = op.before[axis].value();
        if (before == 0 && dims[axis] == x.dims[axis]) continue;
        // Cropping comes first, so that the other modes repeat only what is kept.
        const int64_t cropped = std::max<int64_t>(-before, 0);
        const int64_t kept = std::min(x.dims[axis], dims[axis] - before) - cropped;
        start.offset += cropped * std::exchange(start.strides[axis], 0);
        steps += fmt::format("{{ Index at = {};", term.use(Index::along(axis, x.rank(), 1, -before - cropped)));
        steps += fmt::format("const Index size = {}; {}", term.use(kept),
                             foldIntoRange(kept > 0 ? op.mode : Pad::Mode::Constant));
        steps += fmt::format("position += at * {}; }}\n", term.use(x.at.strides[axis]));
    }
    term.code = fmt::format("bool inside = true; Index position = {};\n{}", term.use(start), steps);
    term.code += fmt::format("if (inside) $r = {};", term.read(x, "position"));
    term.code += fmt::format(" else $r = {};", filler ? term.read(*filler, term.use(filler->at.offset)) : "0");
    return Expression::of(term, dims, x.order());
}

Expression argReduce(const ArgReduce& op, const View& x, const Ints& dims) {
    Term term{Term::Kind::Loop, DType::Int64};
    const std::string_view type = typeName(registerType(x.storage));
    term.code =
        fmt::format("$r = 0; {} best = 0; for (Index at = 0; at < {}; ++at) {{", type, term.use(x.dims[op.axis]));
    term.code += fmt::format("const {} value = {};", type, readAlong(term, x, without(x, op.axis), op.axis, "at"));
    term.code += fmt::format("if (at == 0 || value {}{} best) {{ best = value; $r = at; }} }}", op.largest ? ">" : "<",
                             op.lastOfEquals ? "=" : "");
    return Expression::of(term, dims, x.order());
}

Expression lrn(const Lrn& op, const View& x) {
    Term term{Term::Kind::Loop, registerType(x.storage)};
    const std::string_view type = typeName(term.type);
    term.code = fmt::format("{} sum = 0; for (Index tap = 0; tap < {}; ++tap) {{", type, term.use(op.size));
    term.code += fmt::format("const Index at = {} + tap;", term.use(Index::along(1, x.rank(), 1, -(op.size - 1) / 2)));
    term.code += fmt::format("if (at < 0 || at >= {}) continue;", term.use(x.dims[1]));
    term.code += fmt::format("const {} value = {};", type, readAlong(term, x, without(x, 1), 1, "at"));
    term.code += fmt::format("sum += value * value; }}\nsum = sum * {}", term.real(op.alpha / float(op.size)));
    term.code += fmt::format(" + {};", term.real(op.bias));
    term.code += fmt::format("$r = {}", term.read(x, term.use(x.at)));
    term.code += fmt::format(" * pow(sum, ({}){});", type, term.real(-op.beta));
    return Expression::of(term, x.dims, x.order());
}

Expression matrixProduct(const View& a, const View& b) {
    const int rows = a.rank() - 2, columns = rows + 1;
    Ints dims = a.dims;
    dims[columns] = b.dims[columns];
    Term term{Term::Kind::Loop, registerType(a.storage)};
    const std::string left = readAlong(term, a, without(a, columns), columns, "at");
    const std::string right = readAlong(term, b, without(b, rows), rows, "at");
    term.code = fmt::format("$r = 0; for (Index at = 0; at < {}; ++at) {}", term.use(a.dims[columns]),
                            multiplyAdd(term.type, "$r", left, right));
    return Expression::of(term, dims, rowMajor(a.rank()));
}

Expression resample(const View& x, std::span<const AxisTaps> axes, const Ints& dims) {
    const bool sums = !axes.empty() && axes[0].weights;
    Term term{sums ? Term::Kind::Loop : Term::Kind::Formula, registerType(x.storage), "$r = 0;"};
    Index start = x.at;
    std::string steps, factors;
    for (const auto& [axis, positions, weights] : axes) {
        const std::string tap = fmt::format("tap{}", axis);
        const std::string first = term.use(Index::along(axis, x.rank(), positions.dims[1]));
        term.code +=
            fmt::format("for (Index {0} = {1}; {0} < {1} + {2}; ++{0})\n", tap, first, term.use(positions.dims[1]));
        steps += fmt::format(" + (Index){}", term.read(positions, tap));
        steps += fmt::format(" * {}", term.use(std::exchange(start.strides[axis], 0)));
        if (weights) factors += " * " + term.read(*weights, tap);
    }
    term.code += fmt::format("$r {} {}{};", sums ? "+=" : "=", term.read(x, term.use(start) + steps), factors);
    return Expression::of(term, dims, x.order());
}

Expression blockTotals(const View& lengths) {
    Term term{Term::Kind::Loop, DType::Int64};
    const std::string first = term.use(Index::along(0, 1, lengthsInBlock));
    term.code = fmt::format("$r = 0; for (Index at = {0}; at < {0} + {1}; ++at) $r += {2};", first, lengthsInBlock,
                            readVector(term, lengths, "at"));
    return Expression::of(term, {lengths.dims[0] / lengthsInBlock}, {0});
}

Expression segmentStarts(const View& lengths, const View& totals, int64_t total, const FaultRecord& fault) {
    Term term{Term::Kind::Loop, DType::Int64};
    term.code = fmt::format("$r = 0; const Index segment = {}, blocks = segment / {};", term.use(Index::along(0, 1)),
                            lengthsInBlock);
    term.code += fmt::format("for (Index at = 0; at < blocks; ++at) $r += {};", readVector(term, totals, "at"));
    const std::string length = readVector(term, lengths, "at");
    term.code += fmt::format("Index at = blocks * {}; for (; at < segment; ++at) $r += {};", lengthsInBlock, length);
    term.code += fmt::format("const bool isEnd = segment == {};", term.use(lengths.dims[0]));
    term.code += fmt::format("if (isEnd ? $r != {} : {} < 0) ", term.use(total), length);
    term.code += fmt::format("{{ {} }}", term.report(fault, "$r"));
    return Expression::of(term, {lengths.dims[0] + 1}, {0});
}

Expression segmentSum(const View& table, const View& indices, const View& starts, const std::optional<View>& weights,
                      const FaultRecord& fault) {
    Term term{Term::Kind::Loop, registerType(table.storage)};
    const std::string segment = term.use(Index::along(0, 2));
    term.code = fmt::format("$r = 0; const i64 first = {};", readVector(term, starts, segment));
    term.code += fmt::format("const i64 end = {};", readVector(term, starts, segment + " + 1"));
    term.code +=
        fmt::format("for (i64 at = first; at >= 0 && at < end && at < {}; ++at) {{", term.use(indices.dims[0]));
    term.code += fmt::format("const i64 given = {};", readVector(term, indices, "at"));
    term.code += fmt::format("if (given < 0 || given >= {}) ", term.use(table.dims[0]));
    term.code += fmt::format("{{ {} continue; }}", term.report(fault, "given"));
    term.code += fmt::format("$r += {}", readAlong(term, table, without(table, 0), 0, "given"));
    if (weights) term.code += fmt::format(" * {}", readVector(term, *weights, "at"));
    term.code += "; }";
    return Expression::of(term, {starts.dims[0] - 1, table.dims[1]}, {0, 1});
}

}  // namespace kerf::gpu
