#pragma once

#include <QString>

#include <string_view>

#include "engine/base/files.h"

namespace kerf {

/// A name or message from the engine, as one line that is safe to show as plain text.
QString shown(std::string_view text);
/// The same, escaped for rich text.
QString escaped(std::string_view text);
/// Plain text as a tooltip, which Qt would otherwise take for rich text if it looked like it.
QString toolTipOf(const QString& plainText);

QString toQString(const Path& path);
Path toPath(const QString& text);

}  // namespace kerf
