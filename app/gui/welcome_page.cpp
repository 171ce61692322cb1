#include "app/gui/welcome_page.h"

#include <QBoxLayout>
#include <QDirIterator>
#include <QLabel>
#include <QPushButton>
#include <QStandardPaths>

#include "app/gui/settings.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/document/document.h"

namespace kerf {
namespace {

constexpr int columnWidth = 330;

struct Sample {
    const char* file;
    const char* target;
    const char* title;
    const char* description;
};

constexpr Sample samples[] = {
    {"keyword_spotter", "generic", "Keyword spotter", "A small Caffe2 net with branches and two heads"},
    {"keyword_spotter", "glow", "Keyword spotter on Glow", "The same net, with ops that the target refuses"},
};

QPushButton* makeTile(const QString& title, const QString& detail, std::function<void()> onClick) {
    QPushButton* tile = makeButton({}, toolTipOf(detail), std::move(onClick), "tile");
    tile->setAccessibleName(title);
    tile->setCursor(Qt::PointingHandCursor);
    tile->setFixedSize(columnWidth, 56);
    QBoxLayout* column = makeColumn(tile, 0, 1);
    column->setContentsMargins(14, 8, 14, 8);
    const auto fitted = [&](const QString& text) {
        return tile->fontMetrics().elidedText(text, Qt::ElideMiddle, columnWidth - 28);
    };
    for (QLabel* label : {makeLabel(fitted(title)), makeLabel(fitted(detail), "muted")}) {
        label->setWordWrap(false);
        label->setAttribute(Qt::WA_TransparentForMouseEvents);
        column->addWidget(label);
    }
    return tile;
}

QBoxLayout* addList(QBoxLayout* lists, const QString& heading) {
    QBoxLayout* tiles = makeColumn(nullptr, 0, 8);
    QBoxLayout* column = makeColumn(nullptr, 0, 8);
    QLabel* label = makeHeading(heading);
    label->setFixedWidth(columnWidth);
    column->addWidget(label);
    column->addLayout(tiles);
    column->addStretch();
    lists->addLayout(column);
    return tiles;
}

}  // namespace

WelcomePage::WelcomePage(std::function<void()> browse, std::function<void(const Path&)> open,
                         const std::function<void(const char*, const char*)>& openSample)
    : m_open(std::move(open)) {
    auto* logo = new QLabel;
    logo->setPixmap(QIcon(":/icons/kerf.svg").pixmap(56));
    QLabel* motto = makeLabel(
        "See every shape of a Caffe2 or ONNX net, tune its cut across devices, time it and export it.", "muted");
    QLabel* hint = makeLabel("or drop one anywhere in this window", "muted");
    hint->setWordWrap(false);

    auto* content = new QWidget;
    QBoxLayout* column = makeColumn(content, 0, 12);
    QBoxLayout* title = makeRow({logo, makeLabel("Kerf", "title"), nullptr});
    title->setSpacing(14);
    column->addLayout(title);
    column->addWidget(motto);
    column->addSpacing(6);
    column->addLayout(makeRow({makeButton("Open a Net or a Plan…", {}, std::move(browse), "primary"), hint, nullptr}));
    column->addSpacing(24);
    QBoxLayout* lists = makeRow({});
    lists->setSpacing(24);
    column->addLayout(lists);
    QBoxLayout* sampleTiles = addList(lists, "Samples");
    for (const Sample& sample : samples) {
        sampleTiles->addWidget(makeTile(sample.title, sample.description,
                                        [openSample, &sample] { openSample(sample.file, sample.target); }));
    }
    m_recent = addList(lists, "Recent");

    QBoxLayout* page = makeColumn(this, 24);
    page->addStretch(2);
    page->addLayout(makeRow({nullptr, content, nullptr}));
    page->addStretch(3);
}

void WelcomePage::showEvent(QShowEvent*) { listRecentFiles(); }

void WelcomePage::listRecentFiles() {
    constexpr int maxTiles = 5;
    while (const std::unique_ptr<QLayoutItem> item{m_recent->takeAt(0)}) delete item->widget();
    for (const QString& file : settings::recentFiles().mid(0, maxTiles)) {
        const Path path = toPath(file);
        m_recent->addWidget(makeTile(nameOfNet(path), file, [this, path] { m_open(path); }));
    }
    if (m_recent->isEmpty()) m_recent->addWidget(makeLabel("What you open will be listed here.", "muted"));
}

Path unpackSamples() {
    const QString folder = QStandardPaths::writableLocation(QStandardPaths::AppDataLocation);
    for (QDirIterator files(":/samples", QDir::Files, QDirIterator::Subdirectories); files.hasNext();) {
        QFile sample(files.next());
        const Path copy = toPath(folder + sample.fileName().mid(1));
        // A copy that is there may be open in a tab, or may have been edited.
        if (!exists(copy) && sample.open(QFile::ReadOnly)) writeFile(copy, sample.readAll().toStdString());
    }
    return toPath(folder) / "samples";
}

}  // namespace kerf
