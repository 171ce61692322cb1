#include <QBoxLayout>
#include <QComboBox>
#include <QImageReader>

#include "engine/runtime/npy.h"
#include "widgets/common/controls.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/dialogs/image_input.h"
#include "widgets/document/runs.h"

namespace kerf {

void openInputDialog(Document& document, QWidget* parent) {
    const Path path = askFileToOpen(parent, "Load Input", "Tensors and images (*.npy *.png *.jpg *.jpeg *.bmp *.ppm)");
    if (path.empty()) return;
    QImageReader reader(toQString(path));
    reader.setDecideFormatFromContent(true);
    reader.setAutoTransform(true);
    const QImage image = reader.read();

    const SnapshotPtr snapshot = document.snapshot();
    QComboBox* input = makeComboBox("Input");
    for (const ValueId id : snapshot->graph().inputs) {
        const Value& value = snapshot->graph().values[id];
        if (!value.weight) input->addItem(shown(value.source), int(id));
    }
    QComboBox* range = makeComboBox("Pixel values", {"0 to 1", "0 to 255", "−1 to 1", "ImageNet's mean and deviation"});
    QComboBox* order = makeComboBox("Channels", {"RGB", "BGR"});
    range->setEnabled(!image.isNull());
    order->setEnabled(!image.isNull());

    openDialog(
        parent, "Load Input", "Runs the net on " + toQString(path.filename()) + ". Inputs that have no file are drawn.",
        makeFields({input, range, order}), "Run", [=, &document] {
            require(input->count() > 0, "This net has no inputs.");
            const auto id = ValueId(input->currentData().toInt());
            const std::string& name = snapshot->graph().values[id].source;
            const TensorType* type = snapshot->shapes().type(id);
            require(type || image.isNull(), "The shape of \"{}\" is unknown. Type it under Problems first.", name);
            const PixelFormat format{PixelFormat::Range(range->currentIndex()), order->currentIndex() == 1};
            NamedTensors inputs = document.runSettings().inputs;
            inputs[name] = image.isNull() ? readNpy(path) : tensorFromImage(toImage(image), *type, format);
            runOnInputs(document, std::move(inputs));
        });
}

}  // namespace kerf
