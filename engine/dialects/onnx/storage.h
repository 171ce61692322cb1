#pragma once

#include <vector>

#include "engine/base/progress.h"
#include "engine/dialects/onnx/source.h"
#include "engine/ir/files/model_transaction.h"

namespace kerf::onnx {

/// The tensors of a message that is being written. Their elements are fetched last, once it is known whether they fit
/// in the message or go to external data.
class TensorStorage {
public:
    /// For a message copied from `source`, whose tensors may still lie on disk.
    template <class Message>
    void adopt(Message& message, const SourcePtr& source) {
        forEachTensor(message, [&](TensorProto& tensor) { adopt(tensor, source); });
    }
    void adopt(TensorProto& tensor, const SourcePtr& source) { m_tensors.push_back({&tensor, source, nullptr}); }
    /// Makes `tensor` stand for the weight.
    void add(TensorProto& tensor, const WeightPtr& weight);

    /// Completes the tensors, and writes `model` to `path`. `whole` is the source of which it is an unchanged copy, if
    /// any: its external data then keeps its layout.
    void write(ModelProto& model, const Source* whole, const Path& path, ModelTransaction& files,
               const Progress& progress) const;
    /// Completes the tensors that a person could read, and empties the others.
    void keepSmallOnly() const;

private:
    struct Pending {
        TensorProto* message;
        SourcePtr source;
        WeightPtr weight;

        int64_t size() const;
        void clear() const;
        std::string takeBytes() const;
    };

    bool needsExternalData(const ModelProto& model) const;

    std::vector<Pending> m_tensors;
};

}  // namespace kerf::onnx
