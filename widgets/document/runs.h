#pragma once

#include "engine/ir/graph/tensor_statistics.h"
#include "engine/runtime/profile.h"
#include "widgets/document/document.h"

/// Running a document's net in the background, with its run settings, once the edits under way are made.
namespace kerf {

struct ProfileRun {
    int number = 0;
    QString source;  ///< The devices that ran, or the file that it was read from.
    bool isImported = false;
    SnapshotPtr snapshot;
    ShapesPtr shapes;  ///< At the sizes that ran.
    RunSettings settings;
    Profile profile;
    std::vector<std::string> notes;

    QString label() const { return QString("%1: %2").arg(number).arg(source); }
};

/// What flowed through every edge in one run.
struct Activations {
    GraphPtr graph;
    Tensors values;  ///< By ValueId. Weights, and outputs that Kerf does not compute, have none.
    std::vector<TensorStatistics> statistics;  ///< The same.
    std::vector<ValueId> order;                ///< Those that have a tensor, as they were made.
    std::vector<ValueId> notFinite;            ///< Of these, the ones that hold a NaN or an infinity.
};

void startProfile(Document& document);
/// Lays a profile of Kerf, ONNX Runtime or Caffe2 on the net.
void importProfile(Document& document, const Path& path);
void startCapture(Document& document);
/// Makes these the inputs of later runs, and starts a capture.
void runOnInputs(Document& document, NamedTensors inputs);

struct ScopeBlob {
    QString label;  ///< "Iteration 2: y"
    Tensor tensor;
};
/// What each workspace of a Caffe2 scope held after a run, scopes inside it included. Empty for any other tensor.
std::vector<ScopeBlob> blobsInScope(const Tensor& handle);

/// A net may take only some sizes, and not say so. Where Kerf has to choose one, this tells where to give it.
std::string adviceOnSizes(const Snapshot& snapshot, const RunSettings& settings);
/// The given inputs, with the others drawn.
NamedTensors inputsFor(const Snapshot& snapshot, const RunSettings& settings);
Schedule scheduleFor(const Snapshot& snapshot, const RunSettings& settings, std::vector<std::string>* notes = nullptr);

}  // namespace kerf
