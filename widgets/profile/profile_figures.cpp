#include "widgets/profile/profile_figures.h"

#include "engine/base/text.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"

namespace kerf {
namespace {

constexpr double giga = 1e9;

void addMark(LinkedFigure& linked, Figure::Mark mark, std::vector<NodeId> ops) {
    mark.key = int(linked.opsOfKey.size());
    linked.figure.marks.push_back(std::move(mark));
    linked.opsOfKey.push_back(std::move(ops));
}

/// Milliseconds, or microseconds where that gives the rounder numbers.
struct TimeUnit {
    explicit TimeUnit(Milliseconds longest) : isMicro(longest < Milliseconds(1)) {}
    double operator()(Milliseconds time) const { return time.count() * (isMicro ? 1000 : 1); }
    QString name() const { return isMicro ? "µs" : "ms"; }

    bool isMicro;
};

QColor colorOfOp(const ProfileRun& run, NodeId node) {
    const OpDefinition* row = run.snapshot->graph().nodes[node].row;
    return GraphView::colorOf(row ? row->kind : OpKind::Unknown, currentTheme());
}

}  // namespace

QColor colorOf(const ProfileRow& row) {
    return row.isOverhead || row.ops.empty() ? themeColors().faint : GraphView::colorOf(row.kind, currentTheme());
}

QString nameOf(const ProfileRow& row) { return shown(parseInteger(row.name) ? row.detail + ' ' + row.name : row.name); }

LinkedFigure slowestFigure(const std::vector<ProfileRow>& rows) {
    constexpr int maxBars = 40;
    if (rows.empty()) return {};
    const int bars = std::min(maxBars, int(rows.size()));
    const TimeUnit unit(rows[0].time);
    LinkedFigure linked{{.x = {.high = 1.4 * unit(rows[0].time)}, .y = {.low = -0.6, .high = bars - 0.4}}};
    for (int i = 0; i < bars; ++i) {
        const ProfileRow& row = rows[i];
        linked.figure.y.names << nameOf(row);
        addMark(linked,
                {.box = {0, i - 0.33, unit(row.time), 0.66},
                 .color = colorOf(row),
                 .toolTip = nameOf(row) + '\n' + shown(row.detail),
                 .label = timeText(row.time)},
                row.ops);
    }
    return linked;
}

LinkedFigure timelineFigure(const ProfileRun& run) {
    Milliseconds total{};
    for (const TimedStep& step : run.profile.steps) total += step.time;
    const TimeUnit unit(total);
    LinkedFigure linked{{.x = {.title = unit.name(), .high = unit(total)}, .zoomable = true}};
    QStringList& lanes = linked.figure.y.names;
    Milliseconds start{};
    for (const TimedStep& step : run.profile.steps) {
        if (!lanes.contains(shown(step.device))) lanes << shown(step.device);
        std::vector<NodeId> ops;
        for (const auto& [node, share] : step.nodes) ops.push_back(node);
        const bool computes = step.kind == Step::Kind::Compute && !ops.empty();
        const QString name = ops.empty() ? QString() : '\n' + shown(run.snapshot->graph().label(ops[0]));
        const Figure::Mark mark{
            .box = {unit(start), double(lanes.indexOf(shown(step.device))) - 0.3, unit(step.time), 0.6},
            .color = computes ? colorOfOp(run, ops[0]) : themeColors().faint,
            .toolTip = shown(step.label) + ", " + timeText(step.time) + name};
        addMark(linked, mark, std::move(ops));
        start += step.time;
    }
    linked.figure.y.low = -0.6;
    linked.figure.y.high = double(lanes.size()) - 0.4;
    return linked;
}

LinkedFigure rooflineFigure(const ProfileRun& run, const std::vector<Peaks>& peaks) {
    LinkedFigure linked{{.x = {"FLOPs a byte", 0.1, 100, true}, .y = {"GFLOP/s", 1, 10, true}}};
    Figure& figure = linked.figure;
    const auto include = [](Figure::Axis& axis, double value) {
        axis.low = std::min(axis.low, value / 1.5);
        axis.high = std::max(axis.high, value * 1.5);
    };
    for (const ProfileRow& kernel : rowsOf(run, Breakdown::Kernel)) {
        if (!kernel.intensity || kernel.time.count() <= 0) continue;
        const QPointF point(*kernel.intensity, kernel.flops.value / kernel.time.count() * 1000 / giga);
        include(figure.x, point.x());
        include(figure.y, point.y());
        const QString text = QString("%1 %2\n%3 GFLOP/s on %4")
                                 .arg(shown(kernel.name), shown(kernel.detail), numberText(point.y()),
                                      shown(shortDeviceName(kernel.device)));
        addMark(linked, {{point, QSizeF(0, 0)}, colorOf(kernel), text}, kernel.ops);
    }
    const Colors colors = themeColors();
    const QColor roofColors[] = {colors.accent, colors.warning, colors.good, colors.muted};
    for (const Peaks& peak : peaks) {
        include(figure.x, peak.flops / peak.bytes);
        include(figure.y, peak.flops / giga);
    }
    for (const Peaks& peak : peaks) {
        figure.lines.push_back({
            .name = QString("%1: %2 GFLOP/s, %3 GB/s")
                        .arg(shown(peak.device))
                        .arg(peak.flops / giga, 0, 'f', 0)
                        .arg(peak.bytes / giga, 0, 'f', 0),
            .points = {{figure.x.low, figure.x.low * peak.bytes / giga},
                       {peak.flops / peak.bytes, peak.flops / giga},
                       {figure.x.high, peak.flops / giga}},
            .color = roofColors[figure.lines.size() % std::size(roofColors)],
        });
    }
    return linked;
}

LinkedFigure memoryFigure(const ProfileRun& run) {
    const LiveMemory memory = liveMemoryOf(run);
    if (memory.order.empty()) return {};
    const double peak = memory.bytes[memory.peak];
    const double unit = peak < 1e6 ? 1e3 : 1e6;
    const int steps = int(memory.order.size());
    LinkedFigure linked{{.x = {.title = "Ops, in run order", .high = double(steps)},
                         .y = {.title = unit == 1e3 ? "kB alive" : "MB alive", .high = 1.2 * peak / unit},
                         .zoomable = true}};
    const Graph& graph = run.snapshot->graph();
    QString alive = "Alive at the peak:";
    std::vector<NodeId> makers;
    for (const auto& [value, bytes] : memory.aliveAtPeak) {
        constexpr size_t maxListed = 20;
        if (makers.size() < maxListed) alive += '\n' + shown(graph.values[value].name) + "  " + bytesText(bytes);
        if (graph.values[value].producer != noNode) makers.push_back(graph.values[value].producer);
    }
    if (memory.peakBytes.isAssumed) alive += '\n' + shown(describeAssumedSizes(run.shapes->assumedSizes));
    addMark(linked,
            {.box = {memory.peak + 0.5, 1.08 * peak / unit, 0, 0},
             .color = themeColors().bad,
             .toolTip = alive,
             .label = bytesText(memory.peakBytes)},
            makers);
    for (int step = 0; step < steps; ++step) {
        const NodeId node = memory.order[step];
        if (memory.bytes[step] <= 0) continue;
        addMark(linked,
                {{double(step), 0, 1, memory.bytes[step] / unit},
                 colorOfOp(run, node),
                 shown(graph.describe(node)) + '\n' + bytesText(memory.peakBytes.scaledTo(memory.bytes[step]))},
                {node});
    }
    return linked;
}

LinkedFigure sweepFigure(const QString& axis, const std::vector<SweepPoint>& points) {
    const Milliseconds longest = std::ranges::max(points, {}, &SweepPoint::latency).latency;
    const TimeUnit unit(longest);
    Figure figure{.x = {.title = axis, .low = -0.3, .high = double(points.size())},
                  .y = {.title = unit.name(), .low = -0.08 * unit(longest), .high = 1.15 * unit(longest)}};
    Figure::Line line{.color = themeColors().accent};
    for (const SweepPoint& point : points) {
        const QPointF at(double(figure.x.names.size()), unit(point.latency));
        const QString rate = amountText({point.examplesPerSecond()});
        figure.x.names << QString::number(point.at);
        figure.marks.push_back({.box = {at, QSizeF(0, 0)},
                                .color = line.color,
                                .toolTip = timeText(point.latency) + " a run\n" + rate + " examples a second",
                                .label = rate + "/s"});
        line.points << at;
    }
    figure.lines = {line};
    return {figure};
}

}  // namespace kerf
