#include "engine/backends/opencl/opencl_device.h"

#include <unordered_map>

#include "engine/backends/opencl/blas.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

using namespace gpu;
using namespace opencl;

/// Every GPU of the last decade runs groups of this size, whatever the kernel.
constexpr size_t groupSize = 64;

constexpr std::string_view prelude = R"(
#pragma OPENCL FP_CONTRACT OFF
typedef char i8; typedef short i16; typedef int i32; typedef long i64;
typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;
typedef float f32;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif
#define GLOBAL __global
#define SHARED __local
#define FUNCTION static inline
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define UNROLL _Pragma("unroll")
#define GROUP get_group_id(0)
#define THREAD get_local_id(0)
#define EXCHANGE(result, value, distance, scratch) \
    scratch[THREAD] = value; barrier(CLK_LOCAL_MEM_FENCE); \
    result = scratch[THREAD ^ distance]; barrier(CLK_LOCAL_MEM_FENCE)
#define floatOfBits(bits) as_float((i32)(bits))
#define bitsOfFloat(value) as_int(value)
FUNCTION f32 fromHalf(u16 bits) { return vload_half(0, (const half*)&bits); }
FUNCTION u16 toHalf(f32 value) { u16 bits; vstore_half_rte(value, 0, (half*)&bits); return bits; }
)";

/// Calls `query(size, destination, sizeNeeded)` as OpenCL's queries of text are called.
template <class Query>
std::string textOf(const Query& query) {
    size_t size = 0;
    if (query(0, nullptr, &size) != CL_SUCCESS) return {};
    std::string text(size, '\0');
    query(size, text.data(), nullptr);
    return std::string(trimmed(text.c_str()));
}

/// All of a kernel after its name. Numbers are arguments, because OpenCL compilers are slow.
std::string sourceOf(const Kernel& kernel) {
    std::string parameters, pointers;
    for (size_t i = 0; i < kernel.pointers.size(); ++i) {
        const Pointer& pointer = kernel.pointers[i];
        parameters += fmt::format("{1}GLOBAL char* memory{0}, u64 offset{0}", i, i == 0 ? "" : ", ");
        pointers += fmt::format("GLOBAL {1}{2}* restrict b{0} = (GLOBAL {2}*)(memory{0} + offset{0});\n", i,
                                pointer.written ? "" : "const ", typeName(pointer.storage));
    }
    for (size_t i = 0; i < kernel.numbers.size(); ++i) parameters += fmt::format(", {} n{}", kernel.indexType, i);
    return fmt::format("({}) {{\ntypedef {} Index;\n{}{}}}\n", parameters, kernel.indexType, pointers, kernel.body);
}

class Launch final : public Command {
public:
    Launch(const Queue& queue, Owned<cl_kernel> handle, Kernel kernel)
        : m_queue(queue), m_handle(std::move(handle)), m_kernel(std::move(kernel)) {}

    void bind(std::span<const Address> buffers, Address /*workspace*/) override {
        cl_uint position = 0;
        const auto pass = [&]<class T>(const T& value) {
            const auto bytes = std::as_bytes(std::span(&value, 1));
            check(m_queue.api.clSetKernelArg(m_handle.get(), position++, bytes.size(), bytes.data()),
                  "pass an argument");
        };
        for (const Pointer& pointer : m_kernel.pointers) {
            pass(handleOf(buffers[pointer.buffer].memory));
            pass(buffers[pointer.buffer].offset);
        }
        for (const int64_t number : m_kernel.numbers)
            m_kernel.indexType == "i64" ? pass(number) : pass(int32_t(number));
    }

    void enqueue() override {
        const size_t threads = m_kernel.groups * groupSize;
        check(m_queue.api.clEnqueueNDRangeKernel(m_queue.commands.get(), m_handle.get(), 1, nullptr, &threads,
                                                 &groupSize, 0, nullptr, nullptr),
              "launch a kernel");
    }

private:
    const Queue& m_queue;
    Owned<cl_kernel> m_handle;
    Kernel m_kernel;
};

class QueuePlayer final : public Player {
public:
    QueuePlayer(const Queue& queue, Script script) : m_queue(queue), m_script(std::move(script)) {}

    void run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) override {
        m_markers.clear();
        try {
            enqueue(inputs, outputs, !times.empty());
        } catch (...) {
            // Copies that are under way use the caller's tensors.
            m_queue.api.clFinish(m_queue.commands.get());
            throw;
        }
        check(m_queue.api.clFinish(m_queue.commands.get()), "run the net");
        for (size_t step = 0; step < times.size(); ++step) {
            times[step] = std::max(timeOf(m_markers[step + 1]) - timeOf(m_markers[step]), {});
        }
    }

private:
    using Marker = std::shared_ptr<std::remove_pointer_t<cl_event>>;

    void enqueue(Inputs inputs, Outputs outputs, bool timed) {
        const Api& api = m_queue.api;
        cl_command_queue commands = m_queue.commands.get();
        const auto mark = [&](bool worked) {
            if (!timed) return;
            if (!worked) return m_markers.push_back(m_markers.back());
            cl_event event = nullptr;
            check(api.clEnqueueMarkerWithWaitList(commands, 0, nullptr, &event), "time a step");
            m_markers.emplace_back(event, api.clReleaseEvent);
        };
        const auto copy = [&](const std::vector<Transfer>& transfers, Inputs tensors, const auto& function) {
            for (size_t i = 0; i < transfers.size(); ++i) {
                const auto& [address, bytes] = transfers[i];
                if (bytes > 0) {
                    check(function(commands, handleOf(address.memory), CL_FALSE, address.offset, bytes,
                                   tensors[i].raw(), 0, nullptr, nullptr),
                          "copy a tensor");
                }
                mark(bytes > 0);
            }
        };
        mark(true);
        copy(m_script.uploads, inputs, api.clEnqueueWriteBuffer);
        for (const CommandPtr& command : m_script.commands) {
            if (command) command->enqueue();
            mark(command != nullptr);
        }
        copy(m_script.downloads, outputs, api.clEnqueueReadBuffer);
    }

    std::chrono::nanoseconds timeOf(const Marker& marker) const {
        cl_ulong time = 0;
        check(m_queue.api.clGetEventProfilingInfo(marker.get(), CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr),
              "time a step");
        return std::chrono::nanoseconds(time);
    }

    const Queue& m_queue;
    Script m_script;
    std::vector<Marker> m_markers;  ///< Before the first step, and after each.
};

class OpenClRuntime final : public Runtime {
public:
    OpenClRuntime(std::string name, int index)
        : m_queue(index),
          m_traits{.name = std::move(name),
                   .groupSize = groupSize,
                   .hasFloat64 = info<cl_device_fp_config>(CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
                   .hasHalfProducts = false,
                   .fusesEpilogues = false,
                   .memoryBytes = int64_t(info<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE)),
                   .maxBufferBytes = m_queue.maxBufferBytes(),
                   .maxArenaBytes = std::min(m_queue.maxBufferBytes(), maxBlasOffsetBytes)} {}

    const Traits& traits() const override { return m_traits; }

    std::unique_ptr<Memory> allocate(int64_t bytes) override { return m_queue.allocate(bytes); }

    void write(const Memory& memory, const Tensor& tensor) override {
        check(m_queue.api.clEnqueueWriteBuffer(m_queue.commands.get(), handleOf(&memory), CL_TRUE, 0, tensor.bytes(),
                                               tensor.raw(), 0, nullptr, nullptr),
              "upload a weight");
    }

    std::vector<CommandPtr> launches(std::span<const Kernel> kernels) override {
        std::vector<std::string> sources;
        for (const Kernel& kernel : kernels) sources.push_back(sourceOf(kernel));
        compileNew(sources);
        std::vector<CommandPtr> result;
        for (size_t i = 0; i < kernels.size(); ++i) {
            const Compiled& compiled = m_compiled.at(sources[i]);
            cl_int status = 0;
            Owned<cl_kernel> handle(m_queue.api.clCreateKernel(compiled.program.get(), compiled.name.c_str(), &status),
                                    m_queue.api.clReleaseKernel);
            check(status, "load a kernel");
            result.push_back(std::make_unique<Launch>(m_queue, std::move(handle), kernels[i]));
        }
        return result;
    }

    std::unique_ptr<Player> player(Script script) override {
        return std::make_unique<QueuePlayer>(m_queue, std::move(script));
    }

    CommandPtr product(const Product& product) override { return m_blas.product(product); }

private:
    using ProgramPtr = std::shared_ptr<std::remove_pointer_t<cl_program>>;
    struct Compiled {
        ProgramPtr program;
        std::string name;
    };

    template <class T>
    T info(cl_device_info name) const {
        return deviceInfo<T>(m_queue.api, m_queue.device, name);
    }

    /// As one program, since starting the compiler costs more than a kernel does.
    void compileNew(const std::vector<std::string>& sources) {
        std::unordered_map<std::string, std::string> names;
        std::string text = fmt::format("#define GROUP_SIZE {}\n{}{}", groupSize, prelude, commonPrelude);
        for (const std::string& source : sources) {
            if (m_compiled.contains(source) || names.contains(source)) continue;
            const std::string name = fmt::format("kernel{}", names.size());
            names[source] = name;
            text +=
                fmt::format("__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void {}{}", name, source);
        }
        if (names.empty()) return;
        const ProgramPtr program = build(text);
        for (const auto& [source, name] : names) m_compiled[source] = {program, name};
    }

    ProgramPtr build(const std::string& text) const {
        const Api& api = m_queue.api;
        const char* start = text.c_str();
        cl_int status = 0;
        cl_program handle = api.clCreateProgramWithSource(m_queue.context.get(), 1, &start, nullptr, &status);
        check(status, "read the kernels");
        ProgramPtr program(handle, api.clReleaseProgram);
        // Quantized nets round quotients, so the last bit matters.
        const bool exact = info<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
        const char* options = exact ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
        if (api.clBuildProgram(handle, 1, &m_queue.device, options, nullptr, nullptr) == CL_SUCCESS) return program;
        fail("OpenCL cannot compile the kernels: {}", textOf([&](auto... rest) {
                 return api.clGetProgramBuildInfo(handle, m_queue.device, CL_PROGRAM_BUILD_LOG, rest...);
             }));
    }

    Queue m_queue;
    Blas m_blas{m_queue};
    Traits m_traits;
    std::unordered_map<std::string, Compiled> m_compiled;  ///< By source.
};

}  // namespace

std::vector<std::string> describeOpenClDevices() {
    const Api api;
    const std::vector<cl_device_id> devices = findDevices(api);
    const BlasApi needed;
    std::vector<std::string> descriptions;
    for (cl_device_id device : devices) {
        const std::string name =
            textOf([&](auto... rest) { return api.clGetDeviceInfo(device, CL_DEVICE_NAME, rest...); });
        const auto memory = deviceInfo<cl_ulong>(api, device, CL_DEVICE_GLOBAL_MEM_SIZE);
        const bool isCpu = deviceInfo<cl_device_type>(api, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU;
        descriptions.push_back(
            fmt::format("{}{}, {}; CLBlast", name, isCpu ? " (a CPU)" : "", formatBytes(double(memory))));
    }
    return descriptions;
}

DevicePtr openOpenClDevice(std::string name, int index) {
    return deviceOn(std::make_unique<OpenClRuntime>(std::move(name), index));
}

}  // namespace kerf
