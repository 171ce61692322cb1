#pragma once

#include "engine/partition/exports/backend_transformer_base.h"
#include "engine/partition/exports/exports.h"

namespace kerf {

/// Takes a net through SSA names, shapes and the cut to the net that a backend loads.
class CutTransformer final : public BackendTransformerBase {
public:
    struct Timings {
        Milliseconds ssa{};
        Milliseconds shapes{};
        Milliseconds cut{};
    };

    CutTransformer(Model model, Plan plan, const Progress& progress = {});
    /// For a caller that has the shapes and the cut already.
    explicit CutTransformer(Partition partition);

    const Partition& partition() const { return m_partition; }
    const Partitioner& partitioner() const { return *m_partitioner; }
    const Timings& timings() const { return m_timings; }

    Model transform(const Progress& progress) const override;

private:
    Partition m_partition;
    std::optional<Partitioner> m_partitioner;
    Timings m_timings;
};

}  // namespace kerf
