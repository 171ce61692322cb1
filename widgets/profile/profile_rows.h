#pragma once

#include "engine/ir/lowering/op_definition.h"
#include "widgets/document/runs.h"

namespace kerf {

enum class Breakdown { Op, Type, Scope, Group, Kernel, LoopBody };

struct ProfileRow {
    QString name;
    QString detail{};  ///< An op's type, or how many ops the row holds.
    QString device{};  ///< Empty where its ops ran on several.
    std::vector<NodeId> ops{};
    OpKind kind = OpKind::Unknown;  ///< Of its slowest op.
    bool isOverhead = false;        ///< Copies or layout changes.
    Milliseconds time{};
    Estimate flops{};
    std::optional<Milliseconds> before{};  ///< In the run that it is compared with.
};

/// Slowest first. Except for loop bodies, the times add up to those of all the run's steps.
std::vector<ProfileRow> rowsOf(const ProfileRun& run, Breakdown breakdown);
/// Fills in `before` from the rows of the same name, and adds the rows that only `baseline` has.
void compareRows(std::vector<ProfileRow>& rows, const std::vector<ProfileRow>& baseline);

/// The chain of dependent ops that takes longest, which no number of devices would shorten.
std::vector<NodeId> criticalPathOf(const ProfileRun& run);

/// A group for each device of the run, as a profile from another runtime gives them. Ops that it lacks make one more.
Cut cutByDevice(const ProfileRun& run);

struct LiveMemory {
    std::vector<NodeId> order;  ///< In which the ops ran.
    std::vector<double> bytes;  ///< Of the tensors that are alive while each runs, without weights.
    int peak = 0;               ///< A position in `order`.
    Estimate peakBytes;
    std::vector<ValueId> aliveAtPeak;
};
/// From the shapes that ran. Fused kernels and ops that work in place need less.
LiveMemory liveMemoryOf(const ProfileRun& run);

}  // namespace kerf
