#pragma once

#include <dnnl.hpp>

/// The calls that differ between oneDNN 2 and 3. Each gives an empty descriptor where the library has no kernel.
namespace kerf::onednn {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;

/// Makes the primitive descriptor of `Primitive`. The arguments are those that both versions share.
template <class Primitive, class... Arguments>
dnnl::primitive_desc describe(const dnnl::engine& engine, dnnl::primitive_attr attributes,
                              const Arguments&... arguments) {
    // The library's own scratch memory belongs to the thread that made the primitive.
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    try {
#if DNNL_VERSION_MAJOR >= 3
        return typename Primitive::primitive_desc(engine, arguments..., attributes);
#else
        return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes, engine);
#endif
    } catch (const dnnl::error&) {
        return {};
    }
}

inline dnnl::primitive_desc describeLrn(const dnnl::engine& engine, const Desc& data, int64_t size, float alpha,
                                        float beta, float bias) {
    return describe<dnnl::lrn_forward>(engine, {}, dnnl::prop_kind::forward_inference,
                                       dnnl::algorithm::lrn_across_channels, data,
#if DNNL_VERSION_MAJOR >= 3
                                       data,
#endif
                                       size, alpha, beta, bias);
}

#if DNNL_VERSION_MAJOR >= 3
using Pooling = dnnl::pooling_forward;

inline void appendEltwise(dnnl::post_ops& ops, dnnl::algorithm algorithm, float alpha, float beta) {
    ops.append_eltwise(algorithm, alpha, beta);
}
inline void takeSourceZeroPoint(dnnl::primitive_attr& attributes) { attributes.set_zero_points_mask(DNNL_ARG_SRC, 0); }
#else
using Pooling = dnnl::pooling_v2_forward;

inline void appendEltwise(dnnl::post_ops& ops, dnnl::algorithm algorithm, float alpha, float beta) {
    ops.append_eltwise(1, algorithm, alpha, beta);
}
inline void takeSourceZeroPoint(dnnl::primitive_attr& attributes) {
    attributes.set_zero_points(DNNL_ARG_SRC, 0, {DNNL_RUNTIME_S32_VAL});
}
#endif

}  // namespace kerf::onednn
