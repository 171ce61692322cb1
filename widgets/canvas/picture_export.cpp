#include "widgets/canvas/picture_export.h"

#include <QBuffer>
#include <QPainter>
#include <QPdfWriter>

#include "engine/base/text.h"
#include "engine/ir/files/nearby_models.h"
#include "engine/layout/drawing/drawing.h"
#include "engine/layout/drawing/picture_files.h"
#include "widgets/canvas/painter_surface.h"
#include "widgets/common/strings.h"

namespace kerf {
namespace {

/// QPainter cannot reach further into an image, and PDF readers refuse a longer page.
constexpr double longestImage = 32'000;
constexpr double longestPage = 14'400;
constexpr double maxPixels = 64e6;
constexpr double smallestReadableScale = 0.5;

void paintPage(QPaintDevice& device, const layout::Picture& picture, const layout::PictureStyle& style, double scale) {
    QPainter painter(&device);
    ShapedTexts texts;
    PainterSurface surface(painter, texts, {}, scale);
    drawPage(surface, picture, style, pageOf(picture, style));
}

void writeSvg(QIODevice& file, const layout::Picture& picture, const layout::PictureStyle& style) {
    file.write(QByteArray::fromStdString(svgOf(picture, style)));
}

void writePng(QIODevice& file, const layout::Picture& picture, const layout::PictureStyle& style) {
    const layout::Rect page = pageOf(picture, style);
    const double scale = std::min({2.0, longestImage / std::max(page.width(), page.height()),
                                   std::sqrt(maxPixels / page.width() / page.height())});
    require(scale >= smallestReadableScale,
            "the picture is {:.0f} by {:.0f} pixels, too large for a PNG. Export it as SVG, or collapse it, or export "
            "a selection",
            page.width(), page.height());
    QImage image(int(page.width() * scale), int(page.height() * scale), QImage::Format_RGB32);
    paintPage(image, picture, style, scale);
    require(image.save(&file, "PNG"), "there is not enough memory for the image");
}

void writePdf(QIODevice& file, const layout::Picture& picture, const layout::PictureStyle& style) {
    const layout::Rect page = pageOf(picture, style);
    const double points = std::min(0.75, longestPage / std::max(page.width(), page.height()));
    QPdfWriter writer(&file);
    writer.setTitle(shown(picture.net->graph().name));
    writer.setCreator("Kerf");
    const QSizeF size(std::ceil(page.width() * points), std::ceil(page.height() * points));
    writer.setPageLayout({QPageSize(size, QPageSize::Point, {}, QPageSize::ExactMatch), QPageLayout::Portrait, {}});
    paintPage(writer, picture, style, points * writer.resolution() / 72);
}

}  // namespace

void savePicture(const layout::Picture& picture, const layout::PictureStyle& style, const Path& path,
                 const Progress& progress) {
    const std::string extension = lowercase(path.extension().string());
    require(extension == ".svg" || extension == ".png" || extension == ".pdf",
            "{}: a picture must be a .svg, .png or .pdf file", path.string());
    progress.report("Drawing");
    QBuffer buffer;
    buffer.open(QIODevice::WriteOnly);
    (extension == ".svg" ? writeSvg : extension == ".png" ? writePng : writePdf)(buffer, picture, style);
    progress.checkCancelled();
    writeUnlessModel(path, {buffer.data().constData(), size_t(buffer.data().size())});
}

}  // namespace kerf
