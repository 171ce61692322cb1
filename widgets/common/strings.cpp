#include "widgets/common/strings.h"

#include <QFile>

#include <cmath>

#include "engine/base/text.h"
#include "engine/base/time_text.h"
#include "engine/ir/graph/estimate.h"

namespace kerf {

QString shown(std::string_view text) { return QString::fromStdString(printable(text)); }

QString toolTipOf(const QString& plainText) {
    return plainText.isEmpty() ? plainText : "<p style='white-space:pre-wrap'>" + plainText.toHtmlEscaped() + "</p>";
}

QString menuText(QString plainText) { return plainText.replace("&", "&&"); }

QString countText(int64_t count, std::string_view noun) { return shown(counted(count, noun)); }

QString timeText(Milliseconds time) { return shown(formatTime(time)); }

QString timeEstimateText(const Estimate& milliseconds) {
    const auto format = [](double time) { return formatTime(Milliseconds(time)); };
    return shown(formatEstimate(milliseconds, format, Charset::Unicode));
}

QString shareText(double share) { return shown(formatPercent(share)); }

QString bytesText(const Estimate& bytes) { return shown(formatEstimate(bytes, formatBytes, Charset::Unicode)); }

QString numberText(double value) {
    const bool whole = std::abs(value) < 1e15 && value == std::floor(value);
    return whole ? QString::number(value, 'f', 0) : QString::number(value, 'g', 4);
}

QString amountText(const Estimate& amount) { return shown(formatEstimate(amount, formatCount, Charset::Unicode)); }

QString toQString(const Path& path) { return QFile::decodeName(path.c_str()); }

Path toPath(const QString& text) { return QFile::encodeName(text).toStdString(); }

}  // namespace kerf
