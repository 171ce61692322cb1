#pragma once

#include <cstdint>

namespace kerf {

/// Threads that parallel work started from this thread will use.
int threadCount();

/// Sets threadCount() for a scope; 0 leaves it as it is. oneDNN shares the same OpenMP pool.
class ThreadLimit {
public:
    explicit ThreadLimit(int threads);
    ~ThreadLimit();
    ThreadLimit(const ThreadLimit&) = delete;
    ThreadLimit& operator=(const ThreadLimit&) = delete;

private:
    int m_previous;
};

void runInParallel(int64_t count, void (*body)(const void*, int64_t, int64_t), const void* context);

/// Calls body(begin, end) on ranges that cover [0, count). Threads are used only where `count` items, each costing
/// about `costPerItem` simple operations, repay waking them. The body may throw.
template <class Body>
void parallelFor(int64_t count, int64_t costPerItem, const Body& body) {
    constexpr double worthThreads = 32768;
    if (count < 2 || double(count) * double(costPerItem) < worthThreads) {
        if (count > 0) body(int64_t{0}, count);
        return;
    }
    runInParallel(
        count,
        [](const void* context, int64_t begin, int64_t end) { (*static_cast<const Body*>(context))(begin, end); },
        &body);
}

}  // namespace kerf
