#include "engine/api/image_input.h"

namespace kerf {
namespace {

/// `color` is 0 for red, 1 for green and 2 for blue.
float scaled(int byte, int color, PixelFormat::Range range) {
    constexpr float imageNetMean[] = {0.485F, 0.456F, 0.406F};
    constexpr float imageNetDeviation[] = {0.229F, 0.224F, 0.225F};
    const float unit = float(byte) / 255;
    switch (range) {
    case PixelFormat::Range::ZeroToOne: return unit;
    case PixelFormat::Range::MinusOneToOne: return 2 * unit - 1;
    case PixelFormat::Range::ImageNet: return (unit - imageNetMean[color]) / imageNetDeviation[color];
    default: return float(byte);
    }
}

}  // namespace

Tensor tensorFromImage(const Image& image, const TensorType& type, const PixelFormat& format) {
    const auto isChannels = [&](int axis) { return type.shape[axis] == 1 || type.shape[axis] == 3; };
    require(type.rank() == 4 && (isChannels(1) || isChannels(3)),
            "An image needs an input of rank 4 with 1 or 3 channels, and this one is {}.", type);
    const bool channelsFirst = isChannels(1);
    const auto sizeOf = [&](int axis, int64_t open) {
        return type.shape[axis].isConstant() ? type.shape[axis].value() : open;
    };
    const int64_t batch = sizeOf(0, 1);
    const int64_t channels = sizeOf(channelsFirst ? 1 : 3, 0);
    const int64_t height = sizeOf(channelsFirst ? 2 : 1, image.height);
    const int64_t width = sizeOf(channelsFirst ? 3 : 2, image.width);

    const Tensor tensor(DType::Float32,
                        channelsFirst ? Ints{batch, channels, height, width} : Ints{batch, height, width, channels});
    const Tensor fitted = image.stretched(height, width);
    require(fitted.dtype() == DType::UInt8 && fitted.dims() == Ints{height, width, 3},
            "The image cannot be stretched to {}.", type);
    const PixelFormat::Range range = isFloat(type.dtype) ? format.range : PixelFormat::Range::ZeroTo255;
    const int64_t pixels = height * width;
    auto* example = tensor.data<float>();
    for (int64_t copy = 0; copy < batch; ++copy, example += pixels * channels) {
        for (int64_t pixel = 0; pixel < pixels; ++pixel) {
            const uint8_t* bytes = fitted.data<uint8_t>() + 3 * pixel;
            const int gray = (11 * bytes[0] + 16 * bytes[1] + 5 * bytes[2]) / 32;
            for (int channel = 0; channel < channels; ++channel) {
                const int color = format.blueFirst ? 2 - channel : channel;
                example[channelsFirst ? channel * pixels + pixel : pixel * channels + channel] =
                    channels == 1 ? scaled(gray, 1, range) : scaled(bytes[color], color, range);
            }
        }
    }
    return tensor.cast(type.dtype);
}

}  // namespace kerf
