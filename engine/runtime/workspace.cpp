#include "engine/runtime/workspace.h"

namespace kerf {

const Tensor* Workspace::find(const std::string& name) const {
    if (const auto local = m_blobs.find(name); local != m_blobs.end()) return &local->second;
    const auto bound = m_bound.find(name);
    return bound == m_bound.end() ? nullptr : bound->second.workspace->find(bound->second.name);
}

const Tensor& Workspace::get(const std::string& name) const {
    const Tensor* tensor = find(name);
    require(tensor != nullptr, "there is no blob \"{}\"", name);
    return *tensor;
}

void Workspace::set(const std::string& name, Tensor tensor) {
    const auto bound = m_bound.find(name);
    if (bound == m_bound.end() || m_blobs.contains(name)) {
        m_blobs[name] = std::move(tensor);
    } else {
        bound->second.workspace->set(bound->second.name, std::move(tensor));
    }
}

void Workspace::bind(Workspace& parent, const Bindings& bindings) {
    for (const auto& [inner, outer] : bindings) {
        if (!m_blobs.contains(inner)) m_bound.emplace(inner, Binding{&parent, outer});
    }
}

}  // namespace kerf
