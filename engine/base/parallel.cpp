#include "engine/base/parallel.h"

#include <omp.h>

#include <algorithm>
#include <exception>
#include <vector>

namespace kerf {

int threadCount() { return omp_in_parallel() ? 1 : omp_get_max_threads(); }

ThreadLimit::ThreadLimit(int threads) : m_previous(omp_get_max_threads()) {
    if (threads > 0) omp_set_num_threads(threads);
}

ThreadLimit::~ThreadLimit() { omp_set_num_threads(m_previous); }

void runInParallel(int64_t count, void (*body)(const void*, int64_t, int64_t), const void* context) {
    if (threadCount() == 1) return body(context, 0, count);
    std::exception_ptr failure;
#pragma omp parallel
    {
        const int64_t threads = omp_get_num_threads();
        const int64_t begin = count * omp_get_thread_num() / threads;
        const int64_t end = count * (omp_get_thread_num() + 1) / threads;
        try {
            if (begin < end) body(context, begin, end);
        } catch (...) {
#pragma omp critical
            failure = std::current_exception();
        }
    }
    if (failure) std::rethrow_exception(failure);
}

}  // namespace kerf
