#include "engine/layout/drawing/picture_files.h"

#include <map>

#include "engine/base/text.h"
#include "engine/layout/drawing/drawing.h"
#include "engine/partition/cut.h"

namespace kerf::layout {
namespace {

std::string hexOf(Color color) { return fmt::format("#{:06x}", color.rgb); }

std::string xmlEscaped(std::string_view text) {
    std::string result;
    for (size_t i = 0; i < text.size(); ++i) {
        // U+FFFE and U+FFFF are valid UTF-8, but XML has no way to hold them.
        if (text.substr(i, 3) == "\xef\xbf\xbe" || text.substr(i, 3) == "\xef\xbf\xbf") {
            result += '?';
            i += 2;
        } else {
            result += text[i] == '&' ? "&amp;" : text[i] == '<' ? "&lt;" : text[i] == '>' ? "&gt;" : text.substr(i, 1);
        }
    }
    return result;
}

double hundredths(double value) { return std::round(value * 100) / 100; }

class SvgSurface final : public Surface {
public:
    explicit SvgSurface(std::string& text) : m_text(text) {}

    void box(const Rect& rect, Corners radii, Color fill, Stroke outline) override {
        const double most = std::min(rect.width(), rect.height()) / 2;
        const double top = hundredths(std::min(radii.top, most));
        const double bottom = hundredths(std::min(radii.bottom, most));
        if (top == bottom) {
            add(R"(<rect x="{}" y="{}" width="{}" height="{}" rx="{}")", hundredths(rect.left), hundredths(rect.top),
                hundredths(rect.width()), hundredths(rect.height()), top);
        } else {
            add(R"(<path d="M{0} {1}a{2} {2} 0 0 1 {2} -{2}H{3}a{2} {2} 0 0 1 {2} {2}V{4}a{5} {5} 0 0 1 -{5} {5}H{6})"
                R"(a{5} {5} 0 0 1 -{5} -{5}z")",
                hundredths(rect.left), hundredths(rect.top + top), top, hundredths(rect.right - top),
                hundredths(rect.bottom - bottom), bottom, hundredths(rect.left + bottom));
        }
        endShape(fill, outline);
    }

    void curve(std::span<const Point> points, Stroke stroke) override {
        m_text += R"(<path d=")";
        addPoints('M', points.first(1));
        for (size_t i = 1; i < points.size(); i += 3) {
            const bool isLine = points[i] == points[i - 1];
            addPoints(isLine ? 'L' : 'C', isLine ? points.subspan(i + 2, 1) : points.subspan(i, 3));
        }
        m_text += '"';
        endShape(noColor, stroke);
    }

    void triangle(Point a, Point b, Point c, Color fill) override {
        m_text += R"(<path d=")";
        addPoints('M', std::array{a, b, c});
        m_text += R"(z")";
        endShape(fill, {});
    }

    void text(Point anchor, double alignment, std::string_view text, Font font, Color color) override {
        add(R"(<text x="{}" y="{}" font-size="{}" fill="{}"{}{}>{}</text>)", hundredths(anchor.x), hundredths(anchor.y),
            font.size, hexOf(color), font.bold ? R"( font-weight="600")" : "",
            alignment == 0   ? ""
            : alignment == 1 ? R"( text-anchor="end")"
                             : R"( text-anchor="middle")",
            xmlEscaped(text));
        m_text += '\n';
    }

private:
    template <class... Args>
    void add(fmt::format_string<Args...> format, Args&&... args) {
        fmt::format_to(std::back_inserter(m_text), format, std::forward<Args>(args)...);
    }

    void addPoints(char command, std::span<const Point> points) {
        for (const Point& point : points) {
            add("{}{} {}", &point == points.data() ? command : ' ', hundredths(point.x), hundredths(point.y));
        }
    }

    /// A page has only colours that are solid or absent.
    void endShape(Color fill, Stroke outline) {
        if (fill.alpha > 0) add(R"( fill="{}")", hexOf(fill));
        if (outline.color.alpha > 0) add(R"( stroke="{}" stroke-width="{}")", hexOf(outline.color), outline.width);
        m_text += "/>\n";
    }

    std::string& m_text;
};

/// For use between double quotes. Graphviz also reads HTML entities there.
std::string dotEscaped(std::string_view text) {
    std::string result;
    for (const char character : printable(text)) {
        if (character == '"' || character == '\\') result += '\\';
        result += character;
        if (character == '&') result += "amp;";
    }
    return result;
}

std::string dotNode(const Card& card, int index, Color color) {
    std::string label = dotEscaped(card.title) + (card.detail.empty() ? "" : "  " + dotEscaped(card.detail));
    for (const Row& row : card.rows) label += "\\n" + dotEscaped(row.label + "  " + row.text);
    return fmt::format("n{} [label=\"{}\", fillcolor=\"{}\", fontcolor=\"{}\"{}];\n", index, label, hexOf(color),
                       hexOf(textOn(color)), card.holdsOps() ? "" : ", shape=ellipse");
}

}  // namespace

std::string svgOf(const Picture& picture, const PictureStyle& style) {
    const Rect page = pageOf(picture, style);
    std::string text =
        fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
                    R"(font-family="{2}, Helvetica, Arial, sans-serif" fill="none" xml:space="preserve">)"
                    "\n<title>{3}</title>\n",
                    page.width(), page.height(), fontFamily, xmlEscaped(printable(picture.net->graph().name)));
    SvgSurface surface(text);
    drawPage(surface, picture, style, page);
    return text + "</svg>\n";
}

std::string dotOf(const Picture& picture, const PictureStyle& style, const Cut* cut) {
    const Palette& palette = paletteOf(style.theme);
    std::string text = fmt::format(
        "digraph \"{0}\" {{\n  graph [rankdir={1}, bgcolor=\"{2}\", fontname=\"{3}\", fontcolor=\"{4}\"];\n"
        "  node [shape=box, style=\"rounded,filled\", penwidth=0, fontname=\"{3}\", fontsize=11];\n"
        "  edge [color=\"{5}\", fontcolor=\"{4}\", fontname=\"{3}\", fontsize=9];\n",
        dotEscaped(picture.net->graph().name), picture.isTopDown() ? "TB" : "LR", hexOf(palette.canvas), fontFamily,
        hexOf(palette.muted), hexOf(palette.edge));

    std::map<int, std::string> clusters;
    for (int index = 0; index < picture.cards.size(); ++index) {
        const Card& card = picture.cards[index];
        if (card.isConnector()) continue;
        const bool inGroup = cut && card.role == Card::Role::Op;
        (inGroup ? clusters[cut->groupOf[card.node]] : text) += "  " + dotNode(card, index, style.cardColors[index]);
    }
    for (const auto& [group, nodes] : clusters) {
        text += fmt::format(
            "  subgraph cluster_{0} {{\n  label=\"{0} · {1}\"; style=rounded; color=\"{2}\";\n{3}  }}\n", group,
            dotEscaped(cut->groups[group].device), hexOf(groupColor(*cut, group, style.theme)), nodes);
    }
    for (const Link& link : picture.links) {
        if (picture.cards[link.from].isConnector() || picture.cards[link.to].isConnector()) continue;
        text += fmt::format(
            "  n{} -> n{} [label=\" {}\"{}];\n", link.from, link.to, dotEscaped(picture.wires[link.wire].label),
            style.isBoundary[link.wire] ? fmt::format(", color=\"{}\", penwidth=2", hexOf(palette.boundary)) : "");
    }
    return text + "}\n";
}

}  // namespace kerf::layout
