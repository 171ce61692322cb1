#include "widgets/inspector/tensor_view.h"

#include <QBoxLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

#include "engine/api/tensor_summary.h"
#include "engine/base/text.h"
#include "engine/ir/files/nearby_models.h"
#include "engine/runtime/npy.h"
#include "widgets/charts/chart.h"
#include "widgets/common/controls.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/document.h"
#include "widgets/inspector/value_grid.h"

namespace kerf {
namespace {

constexpr const char* readingJob = "Reading a tensor";

Figure histogramFigure(const Ints& counts, double low, double high) {
    const double width = (high - low) / double(counts.size());
    Figure figure{.x = {.low = low, .high = high}, .y = {.high = 1.05 * double(std::ranges::max(counts))}};
    for (int bin = 0; bin < std::ssize(counts); ++bin) {
        if (counts[bin] == 0) continue;
        const QRectF box(low + bin * width, 0, width, double(counts[bin]));
        const QString range = numberText(box.left()) + " to " + numberText(box.right());
        figure.marks.push_back({box, themeColors().accent, range + ": " + countText(counts[bin], "element")});
    }
    return figure;
}

}  // namespace

TensorView::TensorView(Document& document)
    : m_document(document),
      m_statistics(makeLabel()),
      m_flags(makeLabel({}, "error")),
      m_content(new QWidget),
      m_histogram(new Chart("Histogram")),
      m_index(makeLineEdit("Go to index", "Go to index, as in 0,3,1")),
      m_grid(new ValueGrid) {
    m_statistics->setAccessibleName("Statistics");
    m_statistics->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_flags->setAccessibleName("Not finite");
    m_histogram->setFixedHeight(120);
    onCommit(m_index, [this](const std::string& text) { goToIndex(text); });

    QBoxLayout* content = makeColumn(m_content);
    content->addWidget(m_histogram);
    content->addWidget(
        makeStrip({m_index, makeButton("Save .npy…", "Save the tensor as a NumPy file", [this] { save(); })}));
    content->addWidget(m_grid, 1);

    QBoxLayout* text = makeColumn(nullptr, 0, 4);
    text->setContentsMargins(12, 10, 12, 0);
    text->addWidget(makeHeading("Values"));
    text->addWidget(m_statistics);
    text->addWidget(m_flags);
    QBoxLayout* column = makeColumn(this);
    column->addLayout(text);
    column->addWidget(m_content, 1);
    column->addStretch();
}

void TensorView::showNothing(const QString& text) {
    m_document.jobs().cancel(readingJob);
    m_tensor = {};
    m_grid->setTensor({});
    m_statistics->setText(text);
    m_flags->hide();
    m_content->hide();
}

void TensorView::showTensor(const std::string& name, std::function<Tensor()> load) {
    showNothing("Reading…");
    m_name = name;
    const auto read = [this, load = std::move(load)](const Progress& progress) -> Jobs::Delivery {
        const Tensor tensor = load();
        require(elementSize(tensor.dtype()) > 0, "Elements of type {} cannot be shown.", tensor.dtype());
        return [this, tensor, summary = summarize({}, tensor, true, progress)] {
            present(tensor, summary.statistics, summary.histogram);
        };
    };
    m_document.jobs().start(readingJob, read, [this](const QString& error) { showNothing(error); });
}

void TensorView::present(const Tensor& tensor, const TensorStatistics& statistics, const Ints& histogram) {
    m_tensor = tensor;
    const bool varies = statistics.highest > statistics.lowest;
    if (varies) {
        m_statistics->setText(QString("From %1 to %2, %3 zeros\nMean %4, deviation %5")
                                  .arg(numberText(statistics.lowest), numberText(statistics.highest),
                                       shareText(double(statistics.zeros) / double(tensor.size())),
                                       numberText(statistics.mean), numberText(statistics.deviation)));
        m_histogram->setFigure(histogramFigure(histogram, statistics.lowest, statistics.highest));
    } else if (statistics.finite > 0) {
        m_statistics->setText((statistics.allFinite() ? "Every element is " : "Every finite element is ") +
                              numberText(statistics.lowest));
    } else {
        m_statistics->setText(tensor.size() == 0 ? "It has no elements." : "No element is finite.");
    }
    m_flags->setText(
        QString("%1 NaN, %2 infinite. The first is marked below.").arg(statistics.nans).arg(statistics.infinities));
    m_flags->setVisible(!statistics.allFinite());
    m_histogram->setVisible(varies);
    showText(m_index, {});
    m_content->show();
    m_grid->setTensor(tensor);
    m_grid->goTo(statistics.firstNotFinite);
}

void TensorView::goToIndex(const std::string& text) {
    const std::vector<std::string> index = splitList(text, ',');
    const Ints strides = rowMajorStrides(m_tensor.dims());
    bool valid = index.size() <= strides.size();
    int64_t position = 0;
    for (int axis = 0; valid && axis < std::ssize(index); ++axis) {
        const int64_t at = parseInteger(index[axis]).value_or(-1);
        valid = at >= 0 && at < m_tensor.dim(axis);
        if (valid) position += at * strides[axis];
    }
    setRole(m_index, valid ? "" : "invalid");
    if (valid) m_grid->goTo(position);
}

void TensorView::save() {
    const Tensor tensor = m_tensor;
    const Path path = askFileToSave(this, "Save Tensor", "NumPy files (*.npy)",
                                    besideNet(m_document, shown(percentEncoded(m_name)) + ".npy"));
    if (!path.empty())
        m_document.write(path, [tensor, path](const Progress&) { writeUnlessModel(path, npyBytes(tensor)); });
}

}  // namespace kerf
