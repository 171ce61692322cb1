#include "engine/runtime/workspace_stack.h"

#include <cassert>

namespace kerf {
namespace {

void checkSameAsFirst(std::optional<Workspace::Bindings>& first, const Workspace::Bindings& bindings) {
    if (!first) first = bindings;
    require(*first == bindings, "a scope is used with other blob bindings than the first time");
}

}  // namespace

void WorkspaceStack::check(const Workspace& parent) {
    assert(m_depth <= m_workspaces.size());
    if (!m_parent) m_parent = &parent;
    require(m_parent == &parent, "a scope is used from another workspace than the first time");
}

Workspace& WorkspaceStack::pushForwardWorkspace(Workspace& parent, const Workspace::Bindings& bindings) {
    check(parent);
    checkSameAsFirst(m_forwardBindings, bindings);
    if (m_depth == m_workspaces.size()) m_workspaces.emplace_back();
    Workspace& workspace = m_workspaces[m_depth++];
    if (m_depth > m_deepest) m_deepest = m_depth;
    // The bindings of its last gradient run go too. Caffe2 keeps those, and can then fail on a net's second run.
    workspace = Workspace(workspace.localBlobs());
    for (const auto& [inner, outer] : bindings) workspace.removeLocal(inner);
    workspace.bind(parent, bindings);
    return workspace;
}

Workspace* WorkspaceStack::popGradientWorkspace(Workspace& parent, const Workspace::Bindings& bindings) {
    checkSameAsFirst(m_gradientBindings, bindings);
    Workspace* top = reuseLastForwardWorkspace(parent, bindings);
    if (top) --m_depth;
    return top;
}

Workspace* WorkspaceStack::reuseLastForwardWorkspace(Workspace& parent, const Workspace::Bindings& bindings) {
    check(parent);
    if (empty()) return nullptr;
    Workspace& top = m_workspaces[m_depth - 1];
    top.bind(parent, bindings);
    return &top;
}

}  // namespace kerf
