#include "widgets/inspector/page.h"

#include "widgets/common/theme.h"

namespace kerf {

Html Html::markup(QString text) {
    Html html;
    html.m_markup = std::move(text);
    return html;
}

Html Html::link(const QString& target, const Html& text) {
    return markup(QString("<a href='%1' style='text-decoration:none; color:%2'>%3</a>")
                      .arg(target, themeColors().accent.name(), text.m_markup));
}

Html Html::colored(const QColor& color, const Html& text) {
    return text.isEmpty() ? text : markup(QString("<span style='color:%1'>%2</span>").arg(color.name(), text.m_markup));
}

Html Html::muted(const Html& text) { return colored(themeColors().muted, text); }

Html Html::swatch(const QColor& color) { return colored(color, "●") + markup("&nbsp;"); }

Html& Html::operator+=(const Html& other) {
    m_markup += other.m_markup;
    return *this;
}

void Page::title(const Html& text, const Html& subtitle) {
    m_markup += QString("<p style='margin:0; font-size:13pt; font-weight:600'>%1</p><p style='margin:2px 0 6px'>%2</p>")
                    .arg(text.m_markup, Html::muted(subtitle).m_markup);
}

void Page::paragraph(const Html& text) {
    closeSection();
    if (!text.isEmpty()) m_markup += "<p style='margin:6px 0 10px'>" + text.m_markup + "</p>";
}

void Page::section(const QString& heading) {
    closeSection();
    m_heading = heading;
}

void Page::row(const Html& label, const Html& value) {
    if (value.isEmpty()) return;
    addRow(QString("<td width='35%' style='padding:2px 8px 2px 0'>%1</td><td width='65%' style='padding:2px 0'>%2</td>")
               .arg(Html::muted(label).m_markup, value.m_markup));
}

void Page::figures(const Html& label, std::initializer_list<Html> values) {
    QString cells = "<td style='padding:2px 0; white-space:pre'>" + label.m_markup + "</td>";
    for (const Html& value : values)
        cells += "<td align='right' style='padding:2px 0 2px 6px; white-space:pre'>" + value.m_markup + "</td>";
    addRow(cells);
}

void Page::wideRow(const Html& label, const Html& value) {
    addRow("<td colspan='2' style='padding:3px 0'>" + label.m_markup + "<br>" + value.m_markup + "</td>");
}

bool Page::skipIfFull() {
    if (m_rows < maxRows) return false;
    ++m_rows;
    return true;
}

void Page::addRow(const QString& cells) {
    if (skipIfFull()) return;
    if (m_rows++ == 0) {
        if (!m_heading.isEmpty()) {
            m_markup += "<p style='margin:14px 0 3px; font-size:8pt; font-weight:600'>" +
                        Html::muted(m_heading.toUpper()).m_markup + "</p>";
        }
        m_markup += QString("<table width='100%' cellspacing='0' style='margin-top:") +
                    (m_heading.isEmpty() ? "8" : "0") + "px'>";
    }
    m_markup += "<tr>" + cells + "</tr>";
}

void Page::closeSection() {
    const int rows = std::exchange(m_rows, 0);
    m_heading.clear();
    if (rows > 0) m_markup += "</table>";
    if (rows > maxRows) paragraph(Html::muted(QString("and %1 more").arg(rows - maxRows)));
}

QString Page::finish() {
    closeSection();
    return m_markup;
}

}  // namespace kerf
