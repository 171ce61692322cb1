#include "engine/backends/cuda/compiler.h"

#include <cuda.h>
#include <nvrtc.h>

#include "engine/base/platform/shared_library.h"

namespace kerf::cuda {
namespace {

/// It includes no header, so that a machine needs only the library.
constexpr std::string_view prelude = R"(
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef float f32; typedef double f64;
#define GLOBAL
#define SHARED __shared__
#define FUNCTION static __device__ __forceinline__
#define ALIGNED(bytes) __align__(bytes)
#define UNROLL _Pragma("unroll")
#define INFINITY __int_as_float(0x7f800000)
#define GROUP blockIdx.x
#define THREAD threadIdx.x
#define EXCHANGE(result, value, distance, scratch) \
    if (distance < 32) { result = __shfl_xor_sync(0xffffffffu, value, distance); } \
    else { scratch[THREAD] = value; __syncthreads(); result = scratch[THREAD ^ distance]; __syncthreads(); }
#define floatOfBits(bits) __int_as_float((i32)(bits))
#define bitsOfFloat(value) __float_as_int(value)
FUNCTION f32 fromHalf(u16 bits) { f32 value; asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits)); return value; }
FUNCTION u16 toHalf(f32 value) { u16 bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); return bits; }
)";

/// Fusing a multiplication into the addition of the next op would change how quantized nets round.
constexpr const char* roundEachOp = "--fmad=false";

std::string wholePrelude() {
    return fmt::format("#define GROUP_SIZE {}\n{}{}", groupSize, prelude, gpu::commonPrelude);
}

}  // namespace

std::string sourceOf(const gpu::Kernel& kernel, std::string_view name) {
    std::string parameters, numbers;
    for (size_t i = 0; i < kernel.pointers.size(); ++i) {
        const gpu::Pointer& pointer = kernel.pointers[i];
        parameters += fmt::format("{}{}{}* __restrict__ b{}", i == 0 ? "" : ", ", pointer.written ? "" : "const ",
                                  gpu::typeName(pointer.storage), i);
    }
    for (size_t i = 0; i < kernel.numbers.size(); ++i) {
        numbers += fmt::format("const Index n{} = {}LL;\n", i, kernel.numbers[i]);
    }
    return fmt::format(
        "extern \"C\" __global__ void __launch_bounds__(GROUP_SIZE) {}({}) {{\ntypedef {} Index;\n{}{}}}\n", name,
        parameters, kernel.indexType, numbers, kernel.body);
}

struct Compiler::Api {
    SharedLibrary library{fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000), "NVRTC"};
    KERF_IMPORT(nvrtcVersion);
    KERF_IMPORT(nvrtcGetErrorString);
    KERF_IMPORT(nvrtcCreateProgram);
    KERF_IMPORT(nvrtcDestroyProgram);
    KERF_IMPORT(nvrtcCompileProgram);
    KERF_IMPORT(nvrtcGetProgramLogSize);
    KERF_IMPORT(nvrtcGetProgramLog);
    KERF_IMPORT(nvrtcGetCUBINSize);
    KERF_IMPORT(nvrtcGetCUBIN);
    KERF_IMPORT(nvrtcGetPTXSize);
    KERF_IMPORT(nvrtcGetPTX);
    KERF_IMPORT(nvrtcGetNumSupportedArchs);
    KERF_IMPORT(nvrtcGetSupportedArchs);

    void check(nvrtcResult result) const {
        require(result == NVRTC_SUCCESS, "NVRTC failed: {}", nvrtcGetErrorString(result));
    }
};

Compiler::Compiler() : m_api(std::make_unique<Api>()) {}

Compiler::~Compiler() = default;

std::string Compiler::fingerprint() const {
    int major = 0, minor = 0;
    m_api->check(m_api->nvrtcVersion(&major, &minor));
    return fmt::format("NVRTC {}.{} {}\n{}", major, minor, roundEachOp, wholePrelude());
}

std::string Compiler::targetFor(int architecture) const {
    int count = 0;
    m_api->check(m_api->nvrtcGetNumSupportedArchs(&count));
    require(count > 0, "NVRTC lists no GPU");
    std::vector<int> listed(count);  // In ascending order.
    m_api->check(m_api->nvrtcGetSupportedArchs(listed.data()));
    require(architecture >= listed[0], "its compute capability is {}.{}, and the NVRTC of CUDA {} needs {}.{} or more",
            architecture / 10, architecture % 10, CUDA_VERSION / 1000, listed[0] / 10, listed[0] % 10);
    const int nearest = *std::prev(std::ranges::upper_bound(listed, architecture));
    return fmt::format("{}_{}", nearest == architecture ? "sm" : "compute", nearest);
}

std::string Compiler::compile(const std::string& source, const std::string& target) const {
    const Api& api = *m_api;
    nvrtcProgram program = nullptr;
    api.check(api.nvrtcCreateProgram(&program, (wholePrelude() + source).c_str(), "kernel.cu", 0, nullptr, nullptr));
    const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(&program, api.nvrtcDestroyProgram);
    const auto fetch = [&](auto getSize, auto getBytes) {
        size_t size = 0;
        api.check(getSize(program, &size));
        std::string bytes(size, '\0');
        api.check(getBytes(program, bytes.data()));
        return bytes;
    };
    const std::string architecture = "--gpu-architecture=" + target;
    const std::array options{architecture.c_str(), roundEachOp, "--disable-warnings"};
    if (api.nvrtcCompileProgram(program, int(options.size()), options.data()) != NVRTC_SUCCESS) {
        fail("NVRTC cannot compile a kernel: {}", fetch(api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog).c_str());
    }
    return target.starts_with("sm_") ? fetch(api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                                     : fetch(api.nvrtcGetPTXSize, api.nvrtcGetPTX);
}

}  // namespace kerf::cuda
