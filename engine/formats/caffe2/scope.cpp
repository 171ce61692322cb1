#include "engine/formats/caffe2/scope.h"

namespace kerf::caffe2 {
namespace {

/// Its type also tells a scope from other handles.
struct ReturnToPool {
    std::function<void(std::unique_ptr<Scope>)> giveBack;
    void operator()(Scope* scope) const { giveBack(std::unique_ptr<Scope>(scope)); }
};

}  // namespace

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
    require(std::get_deleter<ReturnToPool>(handle.storage()) != nullptr,
            "expected a scope from CreateScope, but got {}", handle.type());
    return *static_cast<Scope*>(handle.storage().get());
}

}  // namespace kerf::caffe2
