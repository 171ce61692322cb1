#pragma once

#include "engine/api/snapshot.h"

/// Setting up a run: its inputs, its shapes and its devices.
namespace kerf {

struct RunSettings {
    std::string device{};  ///< Runs the whole net. Empty runs each group of the cut on its own device.
    RunOptions options{};
    NamedTensors inputs{};
    /// Off, an input that is left out is an Error, which shows up a misnamed file.
    bool drawsMissingInputs = true;
    std::string targetDevice{};  ///< Runs the groups of the cut's target, whatever that target is.
};

struct PreparedRun {
    GraphPtr graph;    ///< The snapshot's, in which a weight that is fed is an input.
    ShapesPtr shapes;  ///< With those of the given inputs.
    NamedTensors inputs;
    Schedule schedule;
    Notes notes;
};

PreparedRun prepareRun(const Snapshot& snapshot, const RunSettings& settings, const Progress& progress = {});
/// Its parts. The given inputs, with the others drawn.
NamedTensors inputsFor(const Snapshot& snapshot, const RunSettings& settings, const Progress& progress = {});
/// A snapshot with no cut runs on the default device, unless the settings name one.
Schedule scheduleFor(const Snapshot& snapshot, const RunSettings& settings, Notes* notes = nullptr);
/// A UsageError if no device of the schedule would use the precision.
void requireUsedPrecision(const Schedule& schedule, Precision precision);

}  // namespace kerf
