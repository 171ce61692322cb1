#pragma once

#include <map>

#include "engine/base/progress.h"
#include "engine/dialects/conversion/onnx_block.h"
#include "engine/ir/lowering/graph_lowering.h"

namespace kerf {

/// Writes the ops of a Caffe2 net, top-level or nested, into an ONNX block.
class NetConverter {
public:
    /// Caffe2's nested nets know tensors by name. A scope has no entry.
    using Blobs = std::map<std::string, Wire>;
    /// For each type of op that has no ONNX form, the first such op and the reason.
    using Refusals = std::map<std::string, std::string>;

    NetConverter(OnnxBlock& block, const Graph& net, Refusals& refusals, const Progress& progress);

    /// Takes the net's inputs and captures from `blobs`, and gives `blobs` as the net leaves them. What depends on a
    /// refused op is missing.
    Blobs convert(Blobs blobs);

private:
    void convertNode(NodeId id);
    bool convertIdiom(const Node& node);
    void convertIf(const Node& node);
    void convertWhile(const Node& node);
    void convertDo(const Node& node);

    Blobs blobsReadBy(const Node& node);
    void setOutputs(const Node& node, const Blobs& blobs);
    Blobs convertNested(OnnxBlock& block, const GraphPtr& net, Blobs blobs);
    Wire wireFor(ValueId value, const TensorType& type, const std::string& name);

    OnnxBlock& m_block;
    Builder& m_builder;
    const Graph& m_net;
    const Readers m_readers;
    Refusals& m_refusals;
    const Progress& m_progress;
    LoweringContext m_context;
    GraphLowering m_lowering;
};

}  // namespace kerf
