#include "engine/dialects/onnx/rows/rows.h"
#include "engine/ir/ops/non_max_suppression.h"
#include "engine/ir/ops/resize.h"
#include "engine/ir/ops/sampling.h"

namespace kerf::onnx {
namespace {

bool isGiven(const NodeReader& op, int index) { return op.hasInput(index) && op.input(index).type().elements() != 0; }

/// Nothing where only a run can tell.
std::optional<std::vector<float>> floatsOf(const Wire& wire) {
    const std::optional<Tensor> value = wire.value();
    if (!value) return std::nullopt;
    const std::vector<double> numbers = value->toDoubles();
    return std::vector<float>(numbers.begin(), numbers.end());
}

/// Fills in a Resize for the axes that the op names.
class ResizePlan {
public:
    ResizePlan(NodeReader& op, Resize resize) : m_op(op), m_x(op.input(0)), m_resize(std::move(resize)) {
        m_resize.shape = m_x.shape();
        m_axes = op.has("axes") ? op.integers("axes") : axisRange(0, m_x.rank());
        for (int64_t& axis : m_axes) axis = normalizeAxis(axis, m_x.rank());
    }

    void scaleBy(const std::optional<std::vector<float>>& scales) {
        if (!scales) {
            for (const int64_t axis : m_axes) m_resize.shape[axis] = m_op.builder().symbols().fresh();
            return;
        }
        require(scales->size() == m_axes.size(), "it has {} scales for {} axes", scales->size(), m_axes.size());
        m_resize.scales.assign(m_x.rank(), 1);
        for (size_t i = 0; i < m_axes.size(); ++i) {
            m_resize.scales[m_axes[i]] = (*scales)[i];
            m_resize.shape[m_axes[i]] = scaledSize(m_x.dim(m_axes[i]), (*scales)[i], m_op.builder().symbols());
        }
    }

    void stretchTo(const Shape& sizes) {
        require(sizes.size() == m_axes.size(), "it has {} sizes for {} axes", sizes.size(), m_axes.size());
        for (size_t i = 0; i < m_axes.size(); ++i) m_resize.shape[m_axes[i]] = sizes[i];
    }

    /// Replaces the sizes from stretchTo() with those of one scale.
    void keepAspectRatio(bool fitInside) {
        float scale = fitInside ? std::numeric_limits<float>::max() : 0;
        for (const int64_t axis : m_axes) {
            if (!m_x.dim(axis).isConstant() || !m_resize.shape[axis].isConstant()) return scaleBy(std::nullopt);
            const float ratio = float(m_resize.shape[axis].value()) / float(m_x.dim(axis).value());
            scale = fitInside ? std::min(scale, ratio) : std::max(scale, ratio);
        }
        scaleBy(std::vector<float>(m_axes.size(), scale));
        for (const int64_t axis : m_axes) m_resize.shape[axis] = std::llround(scale * float(m_x.dim(axis).value()));
    }

    /// The region changes no shape, so shape inference can do without it.
    void cropTo(const std::optional<std::vector<float>>& region) {
        m_resize.region.assign(m_x.rank(), 0);
        m_resize.region.resize(2 * m_x.shape().size(), 1);
        if (!region) return;
        require(region->size() == 2 * m_axes.size(), "its roi has {} numbers for {} axes", region->size(),
                m_axes.size());
        for (size_t i = 0; i < m_axes.size(); ++i) {
            m_resize.region[m_axes[i]] = (*region)[i];
            m_resize.region[m_x.rank() + m_axes[i]] = (*region)[m_axes.size() + i];
        }
    }

    void finish() {
        // ONNX Runtime copies its input where the scales change no size.
        if (m_resize.shape == m_x.shape()) m_resize.scales.clear();
        if (m_resize.mode == Resize::Mode::Nearest || isFloat(m_x.dtype()))
            return m_op.setOutput(m_op.add(m_resize, {m_x}));
        const Wire y = m_op.add(m_resize, {cast(m_x, DType::Float32)});
        m_op.setOutput(quantize(y, scalarLike(y, 1), {}, m_x.dtype()));
    }

private:
    NodeReader& m_op;
    Wire m_x;
    Resize m_resize;
    Ints m_axes;
};

/// Upsample, and Resize before opset 11.
void lowerUpsample(NodeReader& op) {
    const bool isNearest = choice(op, "mode", {"nearest", "linear", "bilinear"}) == 0;
    const auto scales = op.opset() < 9 ? op.reals("scales") : floatsOf(op.input(1));
    ResizePlan plan(op, {.mode = isNearest ? Resize::Mode::Nearest : Resize::Mode::Linear,
                         .rounding = Resize::Rounding::CeilIfShrinking});
    plan.scaleBy(scales);
    plan.finish();
}

void lowerResize(NodeReader& op) {
    if (op.opset() < 11) return lowerUpsample(op);
    const auto coordinates =
        Resize::Coordinates(choice(op, "coordinate_transformation_mode",
                                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
    const int rounding = choice(op, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    ResizePlan plan(op, {.mode = Resize::Mode(choice(op, "mode", {"nearest", "linear", "cubic"})),
                         .coordinates = coordinates,
                         .rounding = Resize::Rounding(rounding),
                         .cubicCoefficient = op.real("cubic_coeff_a", -0.75F),
                         .excludeOutside = op.flag("exclude_outside"),
                         .antialias = op.flag("antialias"),
                         .extrapolation = op.real("extrapolation_value", 0)});
    const int policy = choice(op, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (isGiven(op, 3)) {
        plan.stretchTo(op.inputDims(3));
        if (policy != 0) plan.keepAspectRatio(policy == 1);
    } else {
        plan.scaleBy(floatsOf(op.input(2)));
    }
    if (coordinates == Resize::Coordinates::CropAndResize)
        plan.cropTo(isGiven(op, 1) ? floatsOf(op.input(1)) : std::nullopt);
    plan.finish();
}

void lowerGridSample(NodeReader& op) {
    const int mode = choice(op, "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
    const GridSample sample{GridSample::Mode(mode < 3 ? mode : 2 * (mode - 3)),
                            GridSample::Padding(choice(op, "padding_mode", {"zeros", "border", "reflection"})),
                            op.flag("align_corners")};
    op.setOutput(op.add(sample, {op.input(0), op.input(1)}));
}

void lowerAffineGrid(NodeReader& op) {
    const Wire theta = widened(op.input(0));
    requireRank(theta, 3, "theta");
    const Shape size = op.inputDims(1);
    require(size.size() > 2, "size {} has no spatial dims", toString(size));
    const Shape spatial(size.begin() + 2, size.end());
    const int rank = int(spatial.size());
    const bool alignCorners = op.flag("align_corners");
    Wires coordinates;
    for (int axis = rank - 1; axis >= 0; --axis) {
        const Wire steps = cast(iota(op.builder(), spatial[axis]), theta.dtype()) * 2;
        const Wire length =
            dimScalar(op.builder(), alignCorners ? max(spatial[axis] - 1, 1) : spatial[axis], theta.dtype());
        const Wire positions = (alignCorners ? steps : steps + 1) / length - 1;
        coordinates.push_back(reshape(expand(alongAxis(positions, axis, rank), spatial), {product(spatial), 1}));
    }
    coordinates.push_back(filled(op.builder(), {product(spatial), 1}, 1, theta.dtype()));
    const Wire grid = matMul(concat(coordinates, 1), theta, false, true);
    op.setOutput(cast(reshape(grid, joined({{theta.dim(0)}, spatial, {rank}})), op.input(0).dtype()));
}

void lowerRoiAlign(NodeReader& op) {
    const bool halfPixel =
        op.opset() >= 16 && choice(op, "coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
    const RoiAlign align{op.integer("output_height", 1),
                         op.integer("output_width", 1),
                         op.real("spatial_scale", 1),
                         op.integer("sampling_ratio", 0),
                         halfPixel,
                         choice(op, "mode", {"avg", "max"}) == 1};
    op.setOutput(op.add(align, {op.input(0), op.input(1), op.input(2)}));
}

void lowerNonMaxSuppression(NodeReader& op) {
    Wire boxes = widened(op.input(0));
    if (op.flag("center_point_box")) {
        const Wires halves = split(boxes, -1, {2, 2});
        const Wire reach = halves[1] / 2;
        boxes = concat({halves[0] - reach, halves[0] + reach}, -1);
    }
    op.setOutput(op.add(NonMaxSuppression{},
                        {boxes, op.input(1), scalarInput(op, 2, 0, DType::Int64), scalarInput(op, 3, 0, DType::Float32),
                         scalarInput(op, 4, -infinity, DType::Float32)}));
}

Wire affine(const NodeReader& op, const Wire& x) { return x * op.real("alpha", 1) + op.real("beta", 0); }

Wire scaleImage(const NodeReader& op, const Wire& x) {
    return scaleAndShift(x * op.real("scale", 1), {}, op.has("bias") ? perAxis(floatList(op, "bias"), x, 1) : Wire());
}

void lowerCrop(NodeReader& op) {
    Wire x = op.input(0);
    const Ints border = op.integers("border");
    const Ints size = op.integers("scale");
    require(border.size() == 4 && (size.empty() || size.size() == 2), "it needs four borders, and no sizes or two");
    // The borders are left, top, right and bottom; the sizes are height and width.
    for (const int axis : {2, 3}) {
        const Dim before = border[3 - axis];
        x = narrow(x, axis, before, size.empty() ? x.dim(axis) - before - border[5 - axis] : size[axis - 2]);
    }
    op.setOutput(x);
}

constexpr OpDefinition rows[] = {
    {"Affine", OpKind::Math, "X -> Y", "alpha * x + beta; from early converters.", lowerWide<affine>},
    {"Crop", OpKind::Shape, "input -> output", "Cuts borders off an image; from early converters.", lowerCrop},
    {"ImageScaler", OpKind::Math, "input -> output", "Scales an image and shifts each channel; from early converters.",
     lowerWide<scaleImage>},
    {"AffineGrid", OpKind::Math, "theta, size -> grid", "The sampling grid of an affine map.", lowerAffineGrid},
    {"GridSample", OpKind::Lookup, "X, grid -> Y", "Samples an image at given positions.", lowerGridSample},
    {"NonMaxSuppression", OpKind::Detection,
     "boxes, scores, max_output_boxes_per_class, iou_threshold, score_threshold -> selected_indices",
     "Drops boxes that overlap better ones.", lowerNonMaxSuppression},
    {"Resize", OpKind::Pool, "X, roi, scales, sizes -> Y", "Resamples to another size.", lowerResize},
    {"RoiAlign", OpKind::Detection, "X, rois, batch_indices -> Y", "Pools each box to a fixed size.", lowerRoiAlign},
    {"Upsample", OpKind::Pool, "X, scales -> Y", "Enlarges by given scales.", lowerUpsample},
};

}  // namespace

Rows imageRows() { return rows; }

}  // namespace kerf::onnx
