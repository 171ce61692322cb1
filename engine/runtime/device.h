#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/base/progress.h"
#include "engine/base/stopwatch.h"
#include "engine/ir/lowering/program.h"

namespace kerf {

/// Anything but Fp32 is used only on request.
enum class Precision { Fp32, Tf32, Bf16, Fp16 };

std::string_view toString(Precision precision);

struct RunOptions {
    int threads = 0;  ///< 0 means one for each core.
    Precision precision = Precision::Fp32;
};

/// Why a device does not take an op, in the user's terms: "oneDNN has no kernel for int64 elements".
using Refusal = std::optional<std::string>;

/// One timed unit of a run.
struct Step {
    enum class Kind { Compute, Copy, Layout };
    Kind kind = Kind::Compute;
    std::string label{};  ///< "Conv+Add+Relu", "to device"
    /// The instructions that it carries out. A copy or layout change names the one that it serves.
    std::vector<InstructionId> instructions{};
    int64_t bytes = 0;  ///< Moved by a copy or layout change.
};

/// Instructions of a traced program that run together on one device.
struct Segment {
    /// In order. None has constant outputs: get those with Program::evaluate() while compiling.
    std::vector<InstructionId> instructions;
    std::vector<SlotId> inputs;   ///< Not constant, and made before the segment.
    std::vector<SlotId> outputs;  ///< Made in it and needed after it.
};

class CompiledSegment {
public:
    virtual ~CompiledSegment() = default;
    virtual const std::vector<Step>& steps() const = 0;
    /// Inputs and outputs are host tensors in the order of the Segment, allocated by the caller and not overlapping.
    /// `times` is empty, or has an entry for each step to fill.
    virtual void run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) = 0;
};

class Device {
public:
    virtual ~Device() = default;
    /// As the user names it: "cpu", "dnnl", "cuda:1".
    virtual std::string name() const = 0;
    /// Cheap, and works on symbolic dims too. It is not asked about constants, guards or dynamic ops.
    virtual Refusal refusal(const Program& program, const Instruction& instruction) const = 0;
    /// Takes whatever refusal() accepted. The result keeps no reference to `program`.
    virtual std::unique_ptr<CompiledSegment> compile(const Program& program, const Segment& segment,
                                                     const RunOptions& options, const Progress& progress) const = 0;
};

using DevicePtr = std::shared_ptr<const Device>;

struct DeviceInfo {
    std::string name;
    bool available = false;
    std::string reason{};       ///< Why it is not available.
    std::string description{};  ///< The hardware and library.
};

/// Every kind of device that Kerf has, present or not.
std::vector<DeviceInfo> listDevices();
/// Throws an Error that says why the device cannot be used.
DevicePtr openDevice(std::string_view name);

struct Shapes;
/// Why `device` does not take a node of the user's net.
Refusal refusalOf(const Device& device, const Shapes& shapes, NodeId node);

}  // namespace kerf
