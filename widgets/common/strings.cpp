#include "widgets/common/strings.h"

#include <QFile>

#include "engine/base/text.h"

namespace kerf {

QString shown(std::string_view text) { return QString::fromStdString(printable(text)); }

QString escaped(std::string_view text) { return shown(text).toHtmlEscaped(); }

QString toolTipOf(const QString& plainText) {
    return plainText.isEmpty() ? plainText : "<p style='white-space:pre-wrap'>" + plainText.toHtmlEscaped() + "</p>";
}

QString toQString(const Path& path) { return QFile::decodeName(path.c_str()); }

Path toPath(const QString& text) { return QFile::encodeName(text).toStdString(); }

}  // namespace kerf
