#include <QXmlStreamReader>

#include "engine/api/model_io.h"
#include "engine/layout/drawing/picking.h"
#include "engine/layout/drawing/picture_files.h"
#include "tests/support/cuts.h"
#include "tests/support/nets.h"
#include "tests/support/pictures.h"
#include "tests/support/programs.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::layout;
using namespace kerf::test;

namespace {

constexpr std::string_view smallNet =
    "input x float32[2,8]; weight w float32[8,4]; a = MatMul(x, w); b = Relu(a); c = ArgMax(b); y = Mystery(c); output "
    "y";

/// The text elements of a well-formed SVG, between bars.
std::string textsIn(const std::string& svg) {
    QXmlStreamReader reader(QByteArray::fromStdString(svg));
    std::string texts = "|";
    while (!reader.atEnd()) {
        if (reader.readNext() == QXmlStreamReader::StartElement && reader.name() == u"text")
            texts += reader.readElementText().toStdString() + '|';
    }
    return reader.hasError() ? reader.errorString().toStdString() : texts;
}

std::string throughDot(const std::string& graph) { return runProgram("dot", {"-Tsvg"}, graph).output; }

std::string labelsIn(const Legend& legend) {
    std::string text = legend.title + ':';
    for (const Legend::Entry& entry : legend.entries) text += ' ' + entry.label + ';';
    return text;
}

using Triple = std::array<double, 3>;
using Matrix = std::array<Triple, 3>;

Triple times(const Matrix& matrix, const Triple& vector) {
    Triple result{};
    for (int i = 0; i < 3; ++i) result[i] = std::inner_product(vector.begin(), vector.end(), matrix[i].begin(), 0.0);
    return result;
}

/// CIE L*a*b* of a colour as it is seen through `eye`, which works on linear RGB.
Triple labOf(Color color, const Matrix& eye) {
    Triple rgb{};
    for (int i = 0; i < 3; ++i) {
        const double encoded = (color.rgb >> (16 - 8 * i) & 0xff) / 255.0;
        rgb[i] = encoded < 0.04045 ? encoded / 12.92 : std::pow((encoded + 0.055) / 1.055, 2.4);
    }
    constexpr Matrix toRelativeXyz{{{0.4339, 0.3762, 0.1899}, {0.2126, 0.7152, 0.0722}, {0.0177, 0.1095, 0.8728}}};
    Triple xyz = times(toRelativeXyz, times(eye, rgb));
    for (double& part : xyz) part = part > 0.008856 ? std::cbrt(part) : 7.787 * part + 16.0 / 116;
    return {116 * xyz[1] - 16, 500 * (xyz[0] - xyz[1]), 200 * (xyz[1] - xyz[2])};
}

/// Normal sight, then protanopia, deuteranopia and tritanopia after Machado, Oliveira and Fernandes (2009).
constexpr Matrix eyes[] = {
    {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}},
    {{{0.152286, 1.052583, -0.204868}, {0.114503, 0.786281, 0.099216}, {-0.003882, -0.048116, 1.051998}}},
    {{{0.367322, 0.860646, -0.227968}, {0.280085, 0.672501, 0.047413}, {-0.011820, 0.042940, 0.968881}}},
    {{{1.255528, -0.076749, -0.178779}, {-0.078411, 0.930809, 0.147602}, {0.004733, 0.691367, 0.303900}}}};

}  // namespace

class PictureStyleTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void colorsStayApartForColorBlindEyes() {
        for (const Theme theme : {Theme::Light, Theme::Dark}) {
            std::vector<Color> palettes[3];
            for (int kind = 0; kind <= int(OpKind::Unknown); ++kind)
                palettes[0].push_back(kindColor(OpKind(kind), theme));
            for (int i = 0; i < 8; ++i) palettes[1].push_back(categoryColor(i, theme));
            for (int i = 0; i <= 4; ++i) palettes[2].push_back(heatColor(i / 4.0, theme));
            for (const std::vector<Color>& colors : palettes) {
                for (const Matrix& eye : eyes) {
                    for (int i = 0; i < colors.size(); ++i) {
                        for (int j = 0; j < i; ++j) {
                            const Triple a = labOf(colors[i], eye);
                            const Triple b = labOf(colors[j], eye);
                            QVERIFY2(std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]) >= 12,
                                     fmt::format("{:06x} and {:06x}", colors[i].rgb, colors[j].rgb).c_str());
                        }
                    }
                }
            }
        }
    }

    void legendsTellWhatColorsMean() {
        const Model model = parseNet(smallNet);
        const PicturePtr picture = pictureOf(shownNet(model));
        const Cut cut = partitionOf(model, planFor("any", "Relu")).cut;
        const auto legend = [&](ColorBy by, const Cut* shownCut = nullptr) {
            return labelsIn(styleOf(*picture, {.colorBy = by, .cut = shownCut}).legend);
        };
        COMPARE_TEXT(legend(ColorBy::Kind), "Op kind: Layer; Activation; Math; Unknown;");
        COMPARE_TEXT(legend(ColorBy::ElementType), "Element type: float32; int64; Unknown or several;");
        COMPARE_TEXT(legend(ColorBy::Group), "Group: No cut;");
        COMPARE_TEXT(legend(ColorBy::Group, &cut), "Group: 0 · any; 1 · cpu; 2 · any; Boundary tensor;");
        COMPARE_TEXT(legend(ColorBy::Device, &cut), "Device: cpu; any; Boundary tensor;");
        COMPARE_TEXT(legend(ColorBy::Time), "Time (profile the net first): Unknown;");
    }

    void amountsGetBadgesAndHeat() {
        const PicturePtr picture = pictureOf(shownNet(parseNet(smallNet)));
        const PictureStyle flops = styleOf(*picture, {.colorBy = ColorBy::Flops});
        COMPARE_TEXT(flops.badges[picture->cardOf[0]], "128");
        QVERIFY(flops.cardColors[picture->cardOf[0]] == heatColor(1, Theme::Light));
        QVERIFY(flops.cardColors[picture->cardOf[3]] == paletteOf(Theme::Light).neutral);

        const double milliseconds[] = {0.25, 4, 0, 0};
        const PictureStyle time = styleOf(*picture, {.colorBy = ColorBy::Time, .milliseconds = milliseconds});
        COMPARE_TEXT(time.badges[picture->cardOf[0]], "250 µs");
        COMPARE_TEXT(time.badges[picture->cardOf[1]], "4.00 ms");
    }

    void marksBoundariesAndExplainsThem() {
        const Model model = parseNet(smallNet);
        const PicturePtr picture = pictureOf(shownNet(model));
        const Cut cut = partitionOf(model, planFor("any", "Relu")).cut;
        const PictureStyle style = styleOf(*picture, {.cut = &cut});
        QCOMPARE(style.groups.size(), 3);
        std::string boundary;
        for (int wire = 0; wire < picture->wires.size(); ++wire) {
            if (!style.isBoundary[wire]) continue;
            const Hit hit = hitAt(*picture, style, picture->wires[wire].labelRect.center(), 4);
            boundary += model.graph->values[hit.value].name;
            VERIFY_CONTAINS(describe(*picture, hit, {.cut = &cut}), "float32[2,4], 32 B");
            VERIFY_CONTAINS(describe(*picture, hit, {.cut = &cut}), "Crosses between groups");
        }
        COMPARE_TEXT(boundary, "ab");
        VERIFY_CONTAINS(describe(*picture, {.card = picture->cardOf[1]}, {.cut = &cut}),
                        "Group 1 on cpu: " + cut.fallbacks[1]->reason);
    }

    void namesStayText() {
        Graph graph = *parseNet("input x float32[1]; y = Mystery(x); output y").graph;
        graph.name = "</title>\"";
        graph.nodes[0].type = "<b>&amp;\"\\N";
        graph.values[0].source = "a\n\xff\xef\xbf\xbf";
        graph.values[1].source = std::string(5000, 'y') + "结束";
        const PicturePtr picture = pictureOf(shownNet({.graph = std::make_shared<Graph>(graph)}));
        const PictureStyle style = styleOf(*picture, {});
        VERIFY_CONTAINS(textsIn(svgOf(*picture, style)), "|<b>&amp;\"\\N|");
        VERIFY_CONTAINS(textsIn(svgOf(*picture, style)), "yyy结束|");
        QVERIFY(picture->bounds.width() < 400);
        VERIFY_CONTAINS(throughDot(dotOf(*picture, style)), ">&lt;b&gt;&amp;amp;&quot;\\N<");
    }

    void renderWritesBothForms() {
        const ScratchFolder folder;
        saveModel(parseNet(smallNet), folder / "net.onnx");
        const auto render = [&](const char* file, std::vector<std::string> more = {}) {
            more.insert(more.begin(), {"render", folder / "net.onnx", "-o", folder / file});
            return runKerf(more);
        };
        QCOMPARE(render("plain.svg").exitCode, 0);
        VERIFY_CONTAINS(textsIn(readFile(folder / "plain.svg")), "|MatMul|B|8×4|");
        QVERIFY(readFile(folder / "plain.svg").find("cpu") == std::string::npos);

        QCOMPARE(render("cut.SVG", {"--target", "any", "--block", "Relu", "--theme", "Dark", "--direction", "right"})
                     .exitCode,
                 0);
        VERIFY_CONTAINS(textsIn(readFile(folder / "cut.SVG")), "|1 · cpu|");
        VERIFY_CONTAINS(render("cut.dot", {"--block", "Relu", "--json"}).output, "\"ops\"");
        VERIFY_CONTAINS(throughDot(readFile(folder / "cut.dot")), "cluster_1");

        QCOMPARE(render("net.jpg").exitCode, 2);
        const ToolResult wrong = render("wrong.svg", {"--color", "mood"});
        QCOMPARE(wrong.exitCode, 2);
        VERIFY_CONTAINS(wrong.errors, "kind, group, device");
        QVERIFY(!exists(folder / "wrong.svg"));
    }
};

KERF_SUITE(PictureStyleTest);
#include "picture_style_test.moc"
