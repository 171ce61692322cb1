#include "engine/partition/exports/cut_transformer.h"

#include "engine/partition/exports/broadcast.h"
#include "engine/partition/exports/cut_format.h"

namespace kerf {

CutTransformer::CutTransformer(Model model, Plan plan, const Progress& progress)
    : m_partition{.model = std::move(model), .plan = std::move(plan)} {
    Stopwatch watch;
    m_partition.plan.shapes = ssaRewriteAndMapNames(m_partition.model, m_partition.plan.shapes);
    m_timings.ssa = watch.lap() + m_partition.model.ssaTime;
    m_partition.shapes = inferShapes(m_partition.model, m_partition.plan.shapes, m_partition.plan.bounds(), progress);
    m_timings.shapes = watch.lap();
    m_partition.cut = m_partitioner.emplace(m_partition.shapes).cut(m_partition.plan);
    m_timings.cut = watch.lap();
}

CutTransformer::CutTransformer(Partition partition)
    : m_partition(std::move(partition)), m_partitioner(m_partition.shapes) {
    m_partition.plan.shapes = ssaRewriteAndMapNames(m_partition.model, m_partition.plan.shapes);
}

Model CutTransformer::transform(const Progress& progress) const {
    progress.report("Making the cut net");
    return CutFormat::of(m_partition.model).cutNet(withBroadcastsInGroups(m_partition), getModelId(m_partition.model));
}

}  // namespace kerf
