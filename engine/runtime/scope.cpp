#include "engine/runtime/scope.h"

#include <set>

namespace kerf {
namespace {

/// Its type also tells a scope from other handles.
struct ReturnToPool {
    std::function<void(std::unique_ptr<Scope>)> giveBack;
    void operator()(Scope* scope) const { giveBack(std::unique_ptr<Scope>(scope)); }
};

const Scope* scopeOrNull(const Tensor& tensor) {
    return std::get_deleter<ReturnToPool>(tensor.storage()) ? static_cast<const Scope*>(tensor.storage().get())
                                                            : nullptr;
}

}  // namespace

Executor& Scope::executorFor(const GraphPtr& net) {
    return m_executors.try_emplace(net, GraphPtr(GraphPtr(), net.get())).first->second;
}

Tensor ScopePool::acquire() {
    std::unique_lock lock(m_mutex);
    if (m_idle.empty()) m_idle.push_back(std::make_unique<Scope>());
    std::unique_ptr<Scope> scope = std::move(m_idle.back());
    m_idle.pop_back();
    lock.unlock();

    scope->stack.clear();
    ReturnToPool deleter{[owner = weak_from_this()](std::unique_ptr<Scope> idle) {
        const std::shared_ptr<ScopePool> pool = owner.lock();
        if (!pool) return;
        const std::scoped_lock returning(pool->m_mutex);
        pool->m_idle.push_back(std::move(idle));
    }};
    return Tensor::handle(std::shared_ptr<Scope>(scope.release(), std::move(deleter)));
}

Scope& scopeIn(const Tensor& handle) {
    require(scopeOrNull(handle) != nullptr, "expected a scope from CreateScope, but got {}", handle.type());
    return *static_cast<Scope*>(handle.storage().get());
}

bool leadsTo(const Tensor& tensor, const Scope& scope) {
    std::set<const Scope*> seen;
    std::vector<const Scope*> pending;
    const auto reach = [&](const Tensor& held) {
        if (const Scope* found = scopeOrNull(held); found && seen.insert(found).second) pending.push_back(found);
    };
    for (reach(tensor); !pending.empty() && !seen.contains(&scope);) {
        const Scope& next = *pending.back();
        pending.pop_back();
        for (const auto& [name, held] : next.parent.localBlobs()) reach(held);
        for (size_t depth = 0; depth < next.stack.capacity(); ++depth) {
            for (const auto& [name, held] : next.stack.at(depth).localBlobs()) reach(held);
        }
    }
    return seen.contains(&scope);
}

}  // namespace kerf
