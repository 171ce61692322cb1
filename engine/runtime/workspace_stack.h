#pragma once

#include <deque>
#include <optional>

#include "engine/runtime/workspace.h"

namespace kerf {

/// The scopes of Caffe2's Do op. Each forward run pushes a child workspace and each gradient run pops one, so a loop's
/// gradient sees the blobs of every iteration. Workspaces are kept and reused. Every call must name the same parent.
class WorkspaceStack {
public:
    /// A child of `parent` that sees the bound blobs. The bindings must be those of the first push.
    Workspace& pushForwardWorkspace(Workspace& parent, const Workspace::Bindings& bindings = {});
    /// Takes off the top workspace and adds the bindings to it, which must be those of the first pop. Names that it
    /// already has stay as they are. Null if the stack is empty.
    Workspace* popGradientWorkspace(Workspace& parent, const Workspace::Bindings& bindings);
    /// The top workspace with more bindings, which stays on the stack. Null if the stack is empty.
    Workspace* reuseLastForwardWorkspace(Workspace& parent, const Workspace::Bindings& bindings = {});

    void clear() { m_depth = m_deepest = 0; }
    bool empty() const { return m_depth == 0; }
    /// How many workspaces it has made, on the stack or not.
    size_t capacity() const { return m_workspaces.size(); }
    /// The workspaces pushed since clear(), popped or not, are those below deepest(). They keep their own blobs.
    size_t deepest() const { return m_deepest; }
    const Workspace& at(size_t depth) const { return m_workspaces[depth]; }

private:
    void check(const Workspace& parent);

    std::deque<Workspace> m_workspaces;
    size_t m_depth = 0;
    size_t m_deepest = 0;
    const Workspace* m_parent = nullptr;
    std::optional<Workspace::Bindings> m_forwardBindings;
    std::optional<Workspace::Bindings> m_gradientBindings;
};

}  // namespace kerf
