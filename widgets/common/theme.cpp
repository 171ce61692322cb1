#include "widgets/common/theme.h"

#include <QApplication>
#include <QFile>
#include <QIconEngine>
#include <QPainter>
#include <QPalette>
#include <QSvgRenderer>

namespace kerf {
namespace {

struct NamedColor {
    const char* name;
    QColor Colors::* member;
    QRgb light;
    QRgb dark;
};

// A name that starts with another comes before it, since the style sheet is filled in by plain replacement.
constexpr NamedColor namedColors[] = {
    {"@window", &Colors::window, 0xf4f5f7, 0x1b1e24},   {"@surface", &Colors::surface, 0xffffff, 0x22262d},
    {"@hover", &Colors::hover, 0xeceef2, 0x2d323b},     {"@selection", &Colors::selection, 0xdde9fd, 0x2a3c5c},
    {"@border", &Colors::border, 0xdfe2e7, 0x343943},   {"@outline", &Colors::outline, 0xc8cdd6, 0x474e5a},
    {"@text", &Colors::text, 0x1d2330, 0xe4e7ec},       {"@muted", &Colors::muted, 0x626c7d, 0x9ba4b3},
    {"@faint", &Colors::faint, 0x9aa2b0, 0x697180},     {"@accent", &Colors::accent, 0x2f6fde, 0x6ba1ff},
    {"@fill", &Colors::fill, 0x2a66cf, 0x3570d8},       {"@good", &Colors::good, 0x14794a, 0x5cc98f},
    {"@warning", &Colors::warning, 0xa86200, 0xf0b04e}, {"@badTint", &Colors::badTint, 0xfdebe9, 0x47282a},
    {"@bad", &Colors::bad, 0xc1352b, 0xff8a80},
};

Colors colorsOf(Theme theme) {
    Colors colors;
    for (const NamedColor& color : namedColors) colors.*color.member = theme == Theme::Dark ? color.dark : color.light;
    return colors;
}

QByteArray resource(const QString& path) {
    QFile file(path);
    return file.open(QFile::ReadOnly) ? file.readAll() : QByteArray();
}

QPalette paletteOf(const Colors& colors) {
    QPalette palette(colors.surface, colors.window);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::HighlightedText,
                            QPalette::ToolTipText}) {
        palette.setColor(role, colors.text);
        palette.setColor(QPalette::Disabled, role, colors.faint);
    }
    palette.setColor(QPalette::Base, colors.surface);
    palette.setColor(QPalette::AlternateBase, colors.window);
    palette.setColor(QPalette::ToolTipBase, colors.surface);
    palette.setColor(QPalette::Highlight, colors.selection);
    palette.setColor(QPalette::PlaceholderText, colors.faint);
    palette.setColor(QPalette::Link, colors.accent);
    palette.setColor(QPalette::Mid, colors.outline);
    return palette;
}

/// Looks its colour up on each paint, so icons follow a change of theme with nothing to reload.
class ThemedIconEngine final : public QIconEngine {
public:
    ThemedIconEngine(QByteArray svg, QColor Colors::* color) : m_svg(std::move(svg)), m_color(color) {}

    void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State) override {
        const QColor color = themeColors().*(mode == QIcon::Disabled ? &Colors::faint : m_color);
        QSvgRenderer renderer(QByteArray(m_svg).replace("currentColor", color.name().toLatin1()));
        renderer.setAspectRatioMode(Qt::KeepAspectRatio);
        renderer.render(painter, rect);
    }
    QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
        QPixmap result(size);
        result.fill(Qt::transparent);
        QPainter painter(&result);
        paint(&painter, result.rect(), mode, state);
        return result;
    }
    QIconEngine* clone() const override { return new ThemedIconEngine(m_svg, m_color); }

private:
    QByteArray m_svg;
    QColor Colors::* m_color;
};

}  // namespace

void applyTheme(Theme theme) {
    const Colors colors = colorsOf(theme);
    if (qApp->styleSheet().isEmpty()) {
        QApplication::setStyle("Fusion");
        QFont font("Inter");
        font.setPointSizeF(9.5);
        font.setStyleStrategy(QFont::PreferNoShaping);  // Inter would draw the x of a name such as conv3x3 as a cross.
        QApplication::setFont(font);
    }
    QString sheet = QString::fromUtf8(resource(":/themes/window.qss"));
    for (const NamedColor& color : namedColors) sheet.replace(color.name, (colors.*color.member).name());
    QApplication::setPalette(paletteOf(colors));
    qApp->setStyleSheet(sheet);
}

Theme currentTheme() { return QApplication::palette().window().color().lightness() < 128 ? Theme::Dark : Theme::Light; }

Colors themeColors() { return colorsOf(currentTheme()); }

QIcon themedIcon(const QString& name, QColor Colors::* color) {
    return QIcon(new ThemedIconEngine(resource(":/icons/" + name + ".svg"), color));
}

}  // namespace kerf
