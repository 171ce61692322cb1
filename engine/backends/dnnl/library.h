#pragma once

#include <map>

#include "engine/backends/dnnl/api.h"
#include "engine/backends/dnnl/layout.h"
#include "engine/backends/dnnl/nan_checked_segment.h"

namespace kerf::onednn {

/// `undef` for types that oneDNN lacks.
dnnl::memory::data_type dataTypeOf(DType dtype);
Desc descOf(const Layout& layout, DType dtype);
/// The library chooses the layout.
Desc anyDesc(const Ints& dims, DType dtype);

/// False for no kernel, and for the library's reference kernels, which are slower than ours.
bool isFast(const dnnl::primitive_desc& primitive);
/// Without VNNI, the 8-bit kernels saturate their 16-bit sums.
bool hasExactInt8();
bool hasBFloat16();

/// A primitive with its arguments, which runs with no look-up or allocation.
class BoundPrimitive {
public:
    /// A primitive must run on as many threads as it was made for.
    BoundPrimitive(const dnnl::primitive& primitive, const dnnl::engine& engine, int threads);
    void bind(int id, const Desc& desc, void* address);
    void operator()() const;

private:
    dnnl::primitive m_primitive;
    dnnl::engine m_engine;
    dnnl::stream m_stream;
    int m_threads;
    std::vector<dnnl::memory> m_memories;
    std::vector<dnnl_exec_arg_t> m_arguments;
};

/// Turns primitives into steps of a HostPlan.
class Library {
public:
    struct Argument {
        int id;
        Desc desc;
        HostPlan::Place place;
    };

    explicit Library(NanCheckedSegment& segment) : m_segment(segment), m_plan(segment.plan()) {}

    const dnnl::engine& engine() const { return m_engine; }
    /// Holds a constant, or what `transform` makes of it, in the layout and type that a kernel wants. `strides` say how
    /// to read that. Kernels that want one constant in one layout share it, as the steps of an unrolled net do.
    HostPlan::Place pack(const Tensor& constant, const Ints& strides, const Desc& wanted,
                         const std::function<Tensor()>& transform = {});
    /// The step uses as many threads as are allowed now, which is how many the primitive was made for. One that loses
    /// NaN needs a NaN-safe fallback.
    void addStep(Step step, NodeId origin, const dnnl::primitive_desc_base& primitive, std::vector<Argument> arguments,
                 NanSafeKernelFactory nanSafe = {});

private:
    struct Packed {
        std::weak_ptr<void> source;  ///< Once that is gone, another constant may lie at its address.
        Ints strides;
        Desc desc;
        HostPlan::Place place;
    };

    HostPlan::Place packAnew(const Tensor& constant, const Ints& strides, const Desc& wanted);

    NanCheckedSegment& m_segment;
    HostPlan& m_plan;
    std::map<const std::byte*, std::vector<Packed>> m_packed;
    dnnl::engine m_engine{dnnl::engine::kind::cpu, 0};
    dnnl::stream m_stream{m_engine};
    std::byte* m_block = nullptr;
    HostPlan::Place m_next;
    int64_t m_roomLeft = 0;
    int64_t m_packedBytes = 0;
};

}  // namespace kerf::onednn
