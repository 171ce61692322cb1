#pragma once

#include <QString>

#include <string_view>

#include "engine/base/files.h"
#include "engine/base/stopwatch.h"

namespace kerf {

struct Estimate;

/// A name or message from the engine, as one line that is safe to show as plain text.
QString shown(std::string_view text);
/// Plain text as a tooltip, which Qt would otherwise take for rich text if it looked like it.
QString toolTipOf(const QString& plainText);
/// Plain text for a menu, a tab or a button, which would otherwise take an ampersand for a shortcut.
QString menuText(QString plainText);

/// "1 op", "2 ops"
QString countText(int64_t count, std::string_view noun);
/// "12.3 ms", "45.0 µs"
QString timeText(Milliseconds time);
QString timeEstimateText(const Estimate& milliseconds);
/// "97%". Only none and all are shown as 0% and 100%.
QString shareText(double share);
/// "4.1 MB". Estimates have the marks of formatEstimate().
QString bytesText(const Estimate& bytes);
/// Four significant digits.
QString numberText(double value);
/// "8.2 G"
QString amountText(const Estimate& amount);

QString toQString(const Path& path);
Path toPath(const QString& text);

}  // namespace kerf
