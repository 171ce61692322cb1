#include "widgets/dialogs/image_input.h"

namespace kerf {

Image toImage(const QImage& image) {
    const auto stretched = [image](int64_t height, int64_t width) {
        const QImage fitted = image.scaled(int(width), int(height), Qt::IgnoreAspectRatio, Qt::SmoothTransformation)
                                  .convertToFormat(QImage::Format_RGB888);
        const int64_t rowBytes = 3 * int64_t{fitted.width()};
        Tensor pixels(DType::UInt8, {fitted.height(), fitted.width(), 3});
        for (int row = 0; row < fitted.height(); ++row)
            std::copy_n(fitted.constScanLine(row), rowBytes, pixels.data<uint8_t>() + row * rowBytes);
        return pixels;
    };
    return {image.height(), image.width(), stretched};
}

}  // namespace kerf
