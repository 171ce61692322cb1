#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/ir/graph/tensor.h"

namespace kerf {

/// Tensors by their names in the file.
using NamedTensors = std::map<std::string, Tensor>;

/// Named blobs, as in Caffe2. A child workspace has its own, and sees only those of its parent that are bound to it.
class Workspace {
public:
    /// From a name in the child to a name in the parent.
    using Bindings = std::map<std::string, std::string>;

    Workspace() = default;
    explicit Workspace(NamedTensors blobs) : m_blobs(std::move(blobs)) {}

    /// Null if there is no such blob.
    const Tensor* find(const std::string& name) const;
    /// An Error if there is no such blob.
    const Tensor& get(const std::string& name) const;
    /// A bound name is written in the workspace that it is bound to.
    void set(const std::string& name, Tensor tensor);
    /// `parent` must outlive the bindings. Names that are already defined here stay as they are.
    void bind(Workspace& parent, const Bindings& bindings);
    void removeLocal(const std::string& name) { m_blobs.erase(name); }
    const NamedTensors& localBlobs() const { return m_blobs; }

private:
    struct Binding {
        Workspace* workspace;
        std::string name;
    };
    NamedTensors m_blobs;
    std::map<std::string, Binding> m_bound;
};

}  // namespace kerf
