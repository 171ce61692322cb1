#include "engine/backends/gpu/windows.h"

#include "engine/backends/gpu/formulas.h"
#include "engine/backends/gpu/lookups.h"

namespace kerf::gpu {
namespace {

constexpr int firstSpatial = 2;

/// Where the current element's window starts along a spatial axis.
Index windowStart(const Window& window, int axis) {
    return Index::along(axis + firstSpatial, window.rank() + firstSpatial, window.strides[axis],
                        -window.padsBefore[axis].value());
}

/// Text that runs `body` for each tap of the window that lies inside x, with the tap's coordinates in the kernel as
/// tap0, tap1, ... and those in x as at0, at1, ...
std::string forEachTap(Term& term, const Window& window, const View& x, bool transposed, const std::string& body) {
    std::string code;
    for (int axis = 0; axis < window.rank(); ++axis) {
        code += fmt::format("for (Index tap{0} = 0; tap{0} < {1}; ++tap{0}) {{", axis, term.use(window.kernel[axis]));
        const std::string reach = fmt::format("tap{} * {}", axis, term.use(window.dilations[axis]));
        if (transposed) {
            const Index padded = Index::along(axis + firstSpatial, x.rank(), 1, window.padsBefore[axis].value());
            code += fmt::format("Index at{} = {} - {};", axis, term.use(padded), reach);
            code += fmt::format("if (at{0} % {1} != 0) continue; at{0} /= {1};", axis, term.use(window.strides[axis]));
        } else {
            code += fmt::format("const Index at{} = {} + {};", axis, term.use(windowStart(window, axis)), reach);
        }
        code += fmt::format("if (at{0} < 0 || at{0} >= {1}) continue;\n", axis, term.use(x.dims[axis + firstSpatial]));
    }
    return code + body + std::string(window.rank(), '}');
}

/// " + name0 * stride + name1 * stride ..." over the spatial axes.
std::string spatialOffset(Term& term, std::string_view name, const Ints& strides) {
    std::string text;
    for (int axis = firstSpatial; axis < std::ssize(strides); ++axis) {
        text += fmt::format(" + {}{} * {}", name, axis - firstSpatial, term.use(strides[axis]));
    }
    return text;
}

/// The view's position along its first `axes` alone.
Index leading(const View& view, int axes) {
    Index index = view.at;
    std::fill(index.strides.begin() + axes, index.strides.end(), 0);
    return index;
}

/// Text for how many of the window's taps lie inside the padded input.
std::string paddedTapCount(Term& term, const Window& window, const View& x) {
    std::string code = "count = 1;";
    for (int axis = 0; axis < window.rank(); ++axis) {
        const std::string end = term.use(x.dims[axis + firstSpatial] + window.padsAfter[axis].value());
        const std::string start = term.use(windowStart(window, axis));
        code += fmt::format("{{ const Index fit = ({0} - {1} + {2} - 1) / {2};", end, start,
                            term.use(window.dilations[axis]));
        code += fmt::format("count *= fit < {0} ? fit : {0}; }}", term.use(window.kernel[axis]));
    }
    return code;
}

Expression convolution(const Window& window, int64_t groups, bool transposed, const View& x, const View& weight,
                       const Ints& dims) {
    Term term{Term::Kind::Loop, registerType(x.storage)};
    const std::string filter = term.use(Index::along(1, x.rank()));
    const std::string filters = term.use(dims[1] / groups), channels = term.use(x.dims[1] / groups);
    term.code = fmt::format("$r = 0; const Index firstChannel = {} / {} * {};\n", filter, filters, channels);

    std::string inputAt = term.use(leading(x, 1));
    inputAt += fmt::format(" + (firstChannel + channel) * {}", term.use(x.at.strides[1]));
    inputAt += spatialOffset(term, "at", x.at.strides);
    std::string weightAt = term.use(weight.at.offset);
    weightAt +=
        fmt::format(" + {} * {}", transposed ? "(firstChannel + channel)" : filter, term.use(weight.at.strides[0]));
    weightAt +=
        fmt::format(" + {} * {}", transposed ? filter + " % " + filters : "channel", term.use(weight.at.strides[1]));
    weightAt += spatialOffset(term, "tap", weight.at.strides);

    const std::string input = term.read(x, inputAt);
    const std::string body = fmt::format("for (Index channel = 0; channel < {}; ++channel) {}", channels,
                                         multiplyAdd(term.type, "$r", input, term.read(weight, weightAt)));
    term.code += forEachTap(term, window, x, transposed, body);
    return Expression::of(term, dims, x.order());
}

}  // namespace

Expression pool(const Pool& op, const View& x, const Ints& dims) {
    const DType type = registerType(x.storage);
    Term term{Term::Kind::Loop, op.kind == Pool::Kind::ArgMax ? DType::Int64 : type};
    const std::string plane = term.use(leading(x, firstSpatial));
    std::string body = fmt::format("const {} value = {};", typeName(type),
                                   term.read(x, plane + spatialOffset(term, "at", x.at.strides)));
    if (op.kind == Pool::Kind::ArgMax) {
        term.code = fmt::format("$r = -1; {} best = 0;\n", typeName(type));
        body += fmt::format("if ($r < 0 || value > best) {{ best = value; $r = 0{}; }}",
                            spatialOffset(term, "at", rowMajorStrides(x.dims)));
    } else {
        const Reduce::Kind kind = op.kind == Pool::Kind::Max ? Reduce::Kind::Max : Reduce::Kind::Sum;
        term.code = fmt::format("$r = {}; Index count = 0;\n", foldIdentity(kind, type));
        body += foldStep(kind, "$r", "value") + " ++count;";
    }
    term.code += forEachTap(term, op.window, x, false, body);
    if (op.kind == Pool::Kind::AverageWithPadding) term.code += paddedTapCount(term, op.window, x);
    if (op.kind == Pool::Kind::Average || op.kind == Pool::Kind::AverageWithPadding) {
        term.code += "if (count > 0) $r /= count;";
    }
    return Expression::of(term, dims, x.order());
}

Expression convolve(const Conv& op, const View& x, const View& weight, const Ints& dims) {
    return convolution(op.window, op.groups, false, x, weight, dims);
}

Expression convolveTransposed(const ConvTranspose& op, const View& x, const View& weight, const Ints& dims) {
    return convolution(op.window, op.groups, true, x, weight, dims);
}

Expression unfold(const Conv& op, const View& x) {
    const Window& window = op.window;
    const int spatial = window.rank(), rank = 2 * spatial + 3, groupAxis = spatial + 1;
    const int64_t channels = x.dims[1] / op.groups;
    View taps{x.buffer, x.storage, Ints(rank), {Ints(rank), x.at.offset}};
    const auto setAxis = [&](int axis, int64_t size, int64_t stride) {
        taps.dims[axis] = size;
        taps.at.strides[axis] = stride;
    };
    setAxis(0, x.dims[0], x.at.strides[0]);
    setAxis(groupAxis, op.groups, channels * x.at.strides[1]);
    setAxis(rank - 1, channels, x.at.strides[1]);

    Term term{.type = registerType(x.storage)};
    std::string inside;
    for (int axis = 0; axis < spatial; ++axis) {
        const int64_t size = x.dims[axis + firstSpatial], stride = x.at.strides[axis + firstSpatial];
        const int64_t outputs = window.outputSize[axis].value(), before = window.padsBefore[axis].value();
        setAxis(1 + axis, outputs, window.strides[axis] * stride);
        setAxis(groupAxis + 1 + axis, window.kernel[axis], window.dilations[axis] * stride);
        taps.at.offset -= before * stride;
        if (before <= 0 && (outputs - 1) * window.strides[axis] + window.extent(axis) - before <= size) continue;

        Index coordinate = Index::along(1 + axis, rank, window.strides[axis], -before);
        coordinate.strides[groupAxis + 1 + axis] = window.dilations[axis];
        const std::string at = term.use(coordinate);
        inside += fmt::format("{0}{1} >= 0 && {1} < {2}", inside.empty() ? "" : " && ", at, term.use(size));
    }
    if (inside.empty()) return Expression::load(taps);
    term.code = fmt::format("$r = {} ? {} : 0;", inside, term.read(x, term.use(taps.at)));
    return Expression::of(term, taps.dims, rowMajor(rank));
}

}  // namespace kerf::gpu
