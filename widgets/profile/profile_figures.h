#pragma once

#include "engine/api/profile_rows.h"
#include "engine/api/sweeps.h"
#include "widgets/charts/chart.h"

namespace kerf {

/// A figure whose marks stand for ops.
struct LinkedFigure {
    Figure figure{};
    std::vector<std::vector<NodeId>> opsOfKey{};
};

QColor colorOf(const ProfileRow& row);
/// An op that has only a number for a name gets its type before it.
QString nameOf(const ProfileRow& row);

LinkedFigure slowestFigure(const std::vector<ProfileRow>& rows);
/// The steps end to end at their median times, with a lane for each device.
LinkedFigure timelineFigure(const ProfileRun& run);
LinkedFigure rooflineFigure(const ProfileRun& run, const std::vector<Peaks>& peaks);
/// The mark at the peak stands for the ops that made what is alive there.
LinkedFigure memoryFigure(const ProfileRun& run);
/// Latency, with the throughput written beside each point.
LinkedFigure sweepFigure(const QString& axis, const std::vector<SweepPoint>& points);

}  // namespace kerf
