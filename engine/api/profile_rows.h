#pragma once

#include "engine/api/profile.h"
#include "engine/ir/lowering/op_definition.h"

/// A profile as a table, alone or against another.
namespace kerf {

/// A module is the part of an op's name before its last slash. A group is one of the snapshot's cut.
enum class Breakdown { Op, Type, Module, Group, Kernel, Nested };

struct ProfileRow {
    std::string name;
    std::string detail{};  ///< An op's type, or how many ops the row holds.
    std::string device{};  ///< Empty where its ops ran on several.
    std::vector<NodeId> ops{};
    OpKind kind = OpKind::Unknown;  ///< Of its slowest op.
    bool isOverhead = false;        ///< Copies or layout changes.
    Milliseconds time{};
    Estimate flops{};
    /// Of an op or a kernel, where known: its FLOPs for each byte that it moves, as a roofline chart has them.
    std::optional<double> intensity{};
    std::optional<Milliseconds> before{};  ///< In the run that it is compared with.
    std::string deviceBefore{};
};

/// Slowest first. Except for nested ops, the times add up to those of all the run's steps.
std::vector<ProfileRow> rowsOf(const ProfileRun& run, Breakdown breakdown);
/// Fills in `before` from the rows of the same name, and adds the rows that only `baseline` has.
void compareRows(std::vector<ProfileRow>& rows, const std::vector<ProfileRow>& baseline);

}  // namespace kerf
