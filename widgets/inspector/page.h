#pragma once

#include <QColor>
#include <QString>

#include <initializer_list>

namespace kerf {

/// Rich text in which everything that came from a net has been escaped.
class Html {
public:
    Html() = default;
    /// From plain text.
    Html(const QString& text) : m_markup(text.toHtmlEscaped()) {}
    Html(const char* text) : Html(QString(text)) {}

    static Html link(const QString& target, const Html& text);
    static Html colored(const QColor& color, const Html& text);
    static Html muted(const Html& text);
    static Html swatch(const QColor& color);
    static Html lineBreak() { return markup("<br>"); }

    bool isEmpty() const { return m_markup.isEmpty(); }
    Html& operator+=(const Html& other);
    friend Html operator+(Html a, const Html& b) { return a += b; }

private:
    friend class Page;
    static Html markup(QString text);

    QString m_markup;
};

/// What the inspector shows: a title, then sections of rows.
class Page {
public:
    /// A section leaves out the rows past this, and says how many.
    static constexpr int maxRows = 120;

    void title(const Html& text, const Html& subtitle);
    void paragraph(const Html& text);
    /// The heading is left out if no row follows.
    void section(const QString& heading);
    /// A row with no value is left out.
    void row(const Html& label, const Html& value);
    /// A name and figures, in columns.
    void figures(const Html& label, std::initializer_list<Html> values);
    /// Two lines, for a value that needs the whole width.
    void wideRow(const Html& label, const Html& value);
    /// Counts a row that a full section would leave out, so that the caller need not make it.
    bool skipIfFull();

    QString finish();

private:
    void addRow(const QString& cells);
    void closeSection();

    QString m_markup;
    QString m_heading;
    int m_rows = 0;
};

}  // namespace kerf
