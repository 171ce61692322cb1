#pragma once

#include <QImage>

#include "engine/ir/graph/tensor.h"

namespace kerf {

/// What a net was trained to see.
struct PixelFormat {
    enum class Range { ZeroToOne, ZeroTo255, MinusOneToOne, ImageNet };
    Range range = Range::ZeroToOne;
    bool blueFirst = false;
};

/// The image, stretched to an input of one or three channels, first or last. Each example of the batch gets a copy.
/// A height or width that the type leaves open is the image's own. Integer inputs get the bytes as they are.
Tensor tensorFromImage(const QImage& image, const TensorType& type, const PixelFormat& format);

}  // namespace kerf
