#pragma once

#include <functional>

#include "engine/ir/graph/tensor.h"

namespace kerf {

/// What a net was trained to see.
struct PixelFormat {
    enum class Range { ZeroToOne, ZeroTo255, MinusOneToOne, ImageNet };
    Range range = Range::ZeroToOne;
    bool blueFirst = false;
};

/// A decoded image, from whatever library the caller has.
struct Image {
    int64_t height = 0;
    int64_t width = 0;
    /// Its pixels when stretched to a size, as uint8[height,width,3] in the order red, green, blue.
    std::function<Tensor(int64_t height, int64_t width)> stretched;
};

/// The image, stretched to an input of one or three channels, first or last. Each example of the batch gets a copy.
/// A height or width that the type leaves open is the image's own. Integer inputs get the bytes as they are.
Tensor tensorFromImage(const Image& image, const TensorType& type, const PixelFormat& format);

}  // namespace kerf
