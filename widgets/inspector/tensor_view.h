#pragma once

#include <QWidget>

#include "engine/ir/graph/tensor_statistics.h"
#include "widgets/common/jobs.h"

class QLabel;
class QLineEdit;

namespace kerf {

class Chart;
class Document;
class ValueGrid;

/// What a tensor holds: statistics, a histogram and the elements. It can save them as .npy.
class TensorView : public QWidget {
public:
    explicit TensorView(Document& document);

    /// `load` runs off the GUI thread.
    void showTensor(const std::string& name, std::function<Tensor()> load);
    /// Shows this text in place of a tensor, and lets go of the one before.
    void showNothing(const QString& text);

private:
    void present(const Tensor& tensor, const TensorStatistics& statistics, const Ints& histogram);
    void goToIndex(const std::string& text);
    void save();

    Document& m_document;
    std::string m_name;
    Tensor m_tensor;
    QLabel* m_statistics;
    QLabel* m_flags;
    QWidget* m_content;
    Chart* m_histogram;
    QLineEdit* m_index;
    ValueGrid* m_grid;
};

}  // namespace kerf
