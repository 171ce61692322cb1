#pragma once

#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "engine/dialects/onnx/source.h"

namespace kerf::onnx {

/// The functions that a model defines. Each call gets a copy of the body, so a small file can stand for a huge net.
class Functions {
public:
    /// `model` must outlive this.
    explicit Functions(const ModelProto& model);

    /// Null if the node calls none.
    const FunctionProto* calledBy(const NodeProto& node) const;
    /// The ops in its body and in the bodies of all that it calls, counted without making any. Throws an Error if it
    /// calls itself, or is past the limits.
    int64_t expandedOps(const FunctionProto& function, int depth = 0);

private:
    int64_t expandedOps(const Repeated<NodeProto>& nodes, int depth);

    /// By domain, name and overload.
    std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*> m_functions;
    std::unordered_map<const FunctionProto*, int64_t> m_ops;  ///< -1 while it is being counted.
};

}  // namespace kerf::onnx
