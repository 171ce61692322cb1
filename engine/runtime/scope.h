#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/runtime/executor.h"
#include "engine/runtime/workspace_stack.h"

namespace kerf {

/// What a scope blob holds.
struct Scope {
    /// Stands in for the workspace around the Do ops, which in SSA form see only their own inputs.
    Workspace parent;
    WorkspaceStack stack;

    /// Keeps a plan for each net that has run here.
    Executor& executorFor(const GraphPtr& net);

private:
    /// These own no net. A net owns the pools of its scopes, so neither would ever be freed.
    std::map<std::weak_ptr<const Graph>, Executor, std::owner_less<>> m_executors;
};

/// The scopes of one CreateScope op. One that nothing holds any more is cleared and used again, with its workspaces.
class ScopePool : public std::enable_shared_from_this<ScopePool> {
public:
    /// A DType::Handle tensor of an empty Scope. Safe from any thread.
    Tensor acquire();

private:
    std::mutex m_mutex;
    std::vector<std::unique_ptr<Scope>> m_idle;
};

/// Throws an Error if the tensor is no scope.
Scope& scopeIn(const Tensor& handle);
/// Whether the tensor is the scope, or a scope that holds it at any depth.
bool leadsTo(const Tensor& tensor, const Scope& scope);

}  // namespace kerf
