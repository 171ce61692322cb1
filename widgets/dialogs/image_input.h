#pragma once

#include <QImage>

#include "engine/api/image_input.h"

namespace kerf {

Image toImage(const QImage& image);

}  // namespace kerf
