#include "engine/partition/exports/cut_transformer.h"

#include "engine/dialects/caffe2/annotations.h"
#include "engine/dialects/cut_net.h"
#include "engine/partition/exports/broadcast.h"

namespace kerf {

CutTransformer::CutTransformer(Model model, Plan plan, const Progress& progress)
    : m_partition{.model = std::move(model), .plan = std::move(plan)} {
    Stopwatch watch;
    m_partition.plan.shapes = ssaRewriteAndMapNames(m_partition.model, m_partition.plan.shapes);
    m_timings.ssa = watch.lap() + caffe2::ssaTime(m_partition.model);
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
    const Partition exported = withBroadcastsInGroups(m_partition);
    if (exported.model.format == Format::Onnx) return onnx::cutNet(exported.model, *exported.shapes, exported.cut);
    const Model shaped = addShapeToNet(annotateOpIndex(exported.model), *exported.shapes);
    return caffe2::cutNet(shaped, *exported.shapes, exported.cut, getModelId(m_partition.model));
}

}  // namespace kerf
