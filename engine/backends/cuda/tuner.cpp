#include "engine/backends/cuda/tuner.h"

#include <bit>
#include <numeric>

#include "engine/base/text.h"

namespace kerf::cuda {
namespace {

template <class T = void>
T* asPointer(CUdeviceptr address) {
    return std::bit_cast<T*>(address);
}

}  // namespace

int alignmentOf(const Ints& starts, DType storage) {
    int64_t alignment = gpu::bufferAlignment;
    for (const int64_t start : starts) alignment = std::gcd(alignment, start * elementSize(storage));
    return int(alignment);
}

class Tuner::Call final : public gpu::Command {
public:
    Call(const Tuner& tuner, Contest& contest, Views views)
        : m_tuner(tuner), m_contest(contest), m_views(std::move(views)) {}

    int64_t workspaceBytes() const override {
        return std::ranges::max_element(m_contest.algorithms, {}, &Algorithm::workspaceBytes)->workspaceBytes;
    }

    void bind(std::span<const gpu::Address> buffers, gpu::Address workspace) override {
        const auto at = [&](const gpu::View& view, int64_t position) {
            return asPointer(pointerTo(buffers[view.buffer]) + position * elementSize(view.storage));
        };
        for (const auto& view : m_views) m_operands.tensors.push_back(view ? at(*view, view->at.offset) : nullptr);
        m_operands.workspace = asPointer(pointerTo(workspace));
        if (std::ranges::any_of(m_contest.algorithms, &Algorithm::needsMatrices)) {
            std::vector<void*> matrices;
            for (const auto& view : std::span(m_views).first(3)) {
                for (const int64_t start : startsOf(*view, view->rank() - 2)) matrices.push_back(at(*view, start));
            }
            const auto bytes = int64_t(std::span(matrices).size_bytes());
            m_matrices = m_tuner.m_context.allocate(bytes);
            require(m_matrices != nullptr, "the GPU is out of memory");
            m_tuner.m_context.write(*m_matrices, static_cast<const void*>(matrices.data()), bytes);
            m_operands.matrices = asPointer<void*>(pointerTo({m_matrices.get()}));
        }
        if (!m_contest.decided) m_tuner.decide(m_contest, m_operands);
    }

    void enqueue() override { m_contest.algorithms[0].enqueue(m_operands); }

private:
    const Tuner& m_tuner;
    Contest& m_contest;
    Views m_views;
    Operands m_operands;
    std::unique_ptr<gpu::Memory> m_matrices;
};

gpu::CommandPtr Tuner::fastest(const std::string& work, Views views,
                               const std::function<std::vector<Algorithm>()>& list) {
    std::string key = fmt::format("{}: {}", m_hardware, work);
    for (const auto& view : views) {
        key += !view ? "; none"
                     : fmt::format("; {}{} by {} aligned to {}", view->storage, view->dims, view->at.strides,
                                   alignmentOf({view->at.offset}, view->storage));
    }
    auto contest = m_contests.find(key);
    if (contest == m_contests.end()) {
        std::vector<Algorithm> algorithms = list();
        const std::string fullKey = fmt::format("{}; best of {}\n", key, algorithms.size());
        const int64_t winner = parseInteger(m_cache.find(fullKey).value_or("")).value_or(-1);
        if (winner >= 0 && winner < std::ssize(algorithms)) algorithms = {algorithms[winner]};
        contest = m_contests.emplace(key, Contest{fullKey, std::move(algorithms)}).first;
    }
    if (contest->second.algorithms.empty()) return nullptr;
    return std::make_unique<Call>(*this, contest->second, std::move(views));
}

void Tuner::decide(Contest& contest, const Operands& operands) const {
    std::vector<Algorithm>& algorithms = contest.algorithms;
    std::optional<size_t> winner;
    Milliseconds best{INFINITY};
    std::string failure;
    for (size_t i = 0; i < algorithms.size(); ++i) {
        try {
            // Libraries load their kernels on first use, which they may not do within a capture.
            algorithms[i].enqueue(operands);
            const Milliseconds time = algorithms.size() > 1 ? timeOf(algorithms[i], operands, best) : Milliseconds();
            if (time < best) std::tie(winner, best) = std::pair(i, time);
        } catch (const Error& error) {
            failure = error.what();
        }
    }
    if (!winner) throw Error(failure);
    if (algorithms.size() > 1) m_cache.add(contest.key, std::to_string(*winner));
    algorithms = {algorithms[*winner]};
    contest.decided = true;
}

Milliseconds Tuner::timeOf(const Algorithm& algorithm, const Operands& operands, Milliseconds toBeat) const {
    // In a graph, as it will run: launched one by one, short kernels would all take as long as the host does.
    constexpr int repeats = 4, trials = 3;
    const Owned<CUevent> start = m_context.newEvent(), end = m_context.newEvent();
    const Owned<CUgraphExec> graph = m_context.capture([&] {
        m_context.mark(start.get());
        for (int i = 0; i < repeats; ++i) algorithm.enqueue(operands);
        m_context.mark(end.get());
    });
    Milliseconds best = Milliseconds::max();
    for (int trial = 0; trial < trials; ++trial) {
        m_context.launch(graph.get());
        m_context.wait();
        best = std::min(best, m_context.between(start.get(), end.get()));
        if (best > 2 * toBeat) break;
    }
    return best;
}

}  // namespace kerf::cuda
