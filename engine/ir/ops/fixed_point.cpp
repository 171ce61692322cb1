#include "engine/ir/ops/fixed_point.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/base/parallel.h"

namespace kerf {
namespace {

TensorType withLastDim(DType type, Shape shape, const Dim& last) {
    shape.back() = last;
    return {type, std::move(shape)};
}

float roundedTo(DType type, float value) { return float(Tensor::scalar(value, type).item()); }

}  // namespace

TensorType Requantize::infer(TypeSpan inputs) const {
    require(factor > 0 && std::isfinite(factor), "its scales give a factor of {}", factor);
    return {DType::UInt8, inputs[0].shape, output};
}

TensorType UnpackRows::infer(TypeSpan inputs) const {
    const TensorType& rows = inputs[0];
    require(rows.dtype == DType::UInt8 && rows.rank() > 0 && isLess(rows.shape.back(), layout.parameterBytes()) != true,
            "fused rows must be uint8, each ending in {} bytes of scale and offset, but are {}",
            layout.parameterBytes(), rows);
    return withLastDim(DType::Float32, rows.shape, (rows.shape.back() - layout.parameterBytes()) * layout.perByte());
}

void UnpackRows::run(Inputs inputs, Outputs outputs) const {
    const int64_t stride = inputs[0].dim(-1);
    const int64_t width = outputs[0].dim(-1);
    parallelFor(inputs[0].size() / stride, width * 2, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
            const uint8_t* bytes = inputs[0].data<uint8_t>() + row * stride;
            float stored[2];
            float parameters[2];
            std::memcpy(stored, bytes + stride - layout.parameterBytes(), layout.parameterBytes());
            convertElements(stored, layout.parameters, parameters, DType::Float32, 2);
            float* target = outputs[0].data<float>() + row * width;
            for (int64_t i = 0; i < width; ++i) {
                const int64_t bit = i * layout.bits;
                target[i] =
                    float(bytes[bit >> 3] >> (bit & 7) & ((1 << layout.bits) - 1)) * parameters[0] + parameters[1];
            }
        }
    });
}

TensorType PackRows::infer(TypeSpan inputs) const {
    const TensorType& rows = inputs[0];
    require(isFloat(rows.dtype) && rows.rank() > 0 && mayEqual(rows.shape.back() % layout.perByte(), 0),
            "it needs float rows whose length is a multiple of {}, but gets {}", layout.perByte(), rows);
    return withLastDim(DType::UInt8, rows.shape, rows.shape.back() / layout.perByte() + layout.parameterBytes());
}

void PackRows::run(Inputs inputs, Outputs outputs) const {
    constexpr float tinyRange = 1e-8F;
    const Tensor floats = inputs[0].cast(DType::Float32);
    const int64_t width = floats.dim(-1);
    const int64_t stride = outputs[0].dim(-1);
    const auto levels = float((1 << layout.bits) - 1);
    std::memset(outputs[0].raw(), 0, outputs[0].bytes());
    for (int64_t row = 0; width > 0 && row < floats.size() / width; ++row) {
        const std::span<const float> values = floats.span<float>().subspan(row * width, width);
        auto [offset, highest] = std::ranges::minmax(values);
        float scale = (highest - offset) / levels;
        float inverse = levels / (highest - offset + tinyRange);
        if (layout.parameters == DType::Float16) {
            // The elements are fitted to the parameters as those will be stored.
            offset = roundedTo(layout.parameters, offset);
            scale = roundedTo(layout.parameters, (highest - offset) / levels);
            if (scale == 0 || std::isinf(1 / scale)) scale = 1;
            inverse = 1 / scale;
        }
        uint8_t* bytes = outputs[0].data<uint8_t>() + row * stride;
        for (int64_t i = 0; i < width; ++i) {
            const float level = std::fmin(std::fmax(std::nearbyint((values[i] - offset) * inverse), 0.0F), levels);
            bytes[i * layout.bits >> 3] |= int(level) << (i * layout.bits & 7);
        }
        const float parameters[] = {scale, offset};
        float stored[2];
        convertElements(parameters, DType::Float32, stored, layout.parameters, 2);
        std::memcpy(bytes + stride - layout.parameterBytes(), stored, layout.parameterBytes());
    }
}

}  // namespace kerf
