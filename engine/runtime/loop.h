#pragma once

#include <memory>
#include <mutex>

#include "engine/runtime/executor.h"

namespace kerf {

/// Runs a nested net repeatedly on `cpu`, with one Executor, so that its plan is compiled once.
///
/// Inputs: the most iterations (int64), whether to start (bool), the carried values, the scanned tensors, and the
/// body's captures that are not constants. The body takes the carried values and one slice along axis 0 of each scanned
/// tensor. It gives the next carried values, and then any others, which are stacked along a new axis 0.
struct Loop {
    static constexpr std::string_view name = "Loop";

    class Body {
    public:
        Body(GraphPtr graph, Executor::Setup setup) : m_executor(std::move(graph), std::move(setup)) {}

        Tensors run(Inputs inputs) {
            const std::scoped_lock lock(m_mutex);
            return m_executor.run(inputs);
        }

    private:
        std::mutex m_mutex;
        Executor m_executor;
    };

    std::shared_ptr<Body> body;
    int carried = 0;
    int scanned = 0;
    /// The body first takes the iteration's number and the condition, and first gives whether to go on.
    bool counts = false;
    /// What is known of the outputs. A stacked one's type also tells the result of no iterations.
    Types types{};

    Types infer(TypeSpan /*inputs*/) const { return types; }
    Tensors evaluate(Inputs inputs) const;
};

}  // namespace kerf
