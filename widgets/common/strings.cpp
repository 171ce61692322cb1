#include "widgets/common/strings.h"

#include <QFile>

#include <cmath>

#include "engine/base/text.h"
#include "engine/base/time_text.h"
#include "engine/transform/shape_inference.h"

namespace kerf {
namespace {

QString estimateText(const Estimate& estimate, const std::string& text) {
    if (estimate.exact) return shown(text);
    return estimate.value > 0 ? "≥ " + shown(text) : "unknown";
}

}  // namespace

QString shown(std::string_view text) { return QString::fromStdString(printable(text)); }

QString toolTipOf(const QString& plainText) {
    return plainText.isEmpty() ? plainText : "<p style='white-space:pre-wrap'>" + plainText.toHtmlEscaped() + "</p>";
}

QString menuText(QString plainText) { return plainText.replace("&", "&&"); }

QString countText(int64_t count, std::string_view noun) { return shown(counted(count, noun)); }

QString timeText(Milliseconds time) { return shown(formatTime(time)); }

QString shareText(double share) {
    const double percent = share * 100;
    if (percent > 0 && percent < 0.05) return "<0.1%";
    if (percent < 100 && percent >= 99.95) return ">99.9%";
    const bool nearAnEnd = (percent > 0 && percent < 9.95) || (percent >= 99 && percent < 100);
    return QString::number(percent, 'f', nearAnEnd ? 1 : 0) + '%';
}

QString bytesText(const Estimate& bytes) { return estimateText(bytes, formatBytes(bytes.value)); }

QString numberText(double value) {
    const bool whole = std::abs(value) < 1e15 && value == std::floor(value);
    return whole ? QString::number(value, 'f', 0) : QString::number(value, 'g', 4);
}

QString amountText(const Estimate& amount) { return estimateText(amount, formatCount(amount.value)); }

QString toQString(const Path& path) { return QFile::decodeName(path.c_str()); }

Path toPath(const QString& text) { return QFile::encodeName(text).toStdString(); }

}  // namespace kerf
