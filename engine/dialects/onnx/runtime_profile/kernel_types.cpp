#include "engine/dialects/onnx/runtime_profile/kernel_types.h"

#include <algorithm>
#include <array>

namespace kerf::ort {
namespace {

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool isProduct(std::string_view type) { return has(type, "MatMul") || has(type, "Gemm"); }

}  // namespace

std::vector<std::string> mainOpTypesOf(const std::string& kernelType) {
    std::vector<std::string> types{kernelType};
    const auto add = [&](std::initializer_list<const char*> others) {
        std::ranges::copy_if(others, std::back_inserter(types), [&](const char* other) { return other != kernelType; });
        return types;
    };
    if (isAttention(kernelType)) return add({"Softmax"});
    if (has(kernelType, "LayerNorm"))
        return add({"LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization", "Sqrt"});
    if (kernelType == "QuickGelu") return add({"Sigmoid"});
    if (kernelType == "FastGelu") return add({"Gelu", "Tanh"});
    if (has(kernelType, "Gelu")) return add({"Gelu", "Erf"});
    if (has(kernelType, "ConvTranspose")) return add({"ConvTranspose"});
    if (has(kernelType, "Conv")) return add({"Conv", "QLinearConv", "ConvInteger"});
    if (isProduct(kernelType)) return add({"MatMul", "Gemm", "MatMulInteger", "MatMulNBits"});
    if (kernelType == "Upsample") return add({"Resize"});
    for (const std::string_view prefix : {"QLinear", "Nhwc", "Fused", "Bias"}) {
        if (kernelType.starts_with(prefix)) types.push_back(kernelType.substr(prefix.size()));
    }
    return types;
}

bool keepsOutputSize(std::string_view kernelType) { return !isAttention(kernelType) && !has(kernelType, "LayerNorm"); }

bool keepsInputSize(std::string_view kernelType) { return isProduct(kernelType) || has(kernelType, "Conv"); }

bool isAttention(std::string_view kernelType) { return has(kernelType, "Attention"); }

bool mayBeInserted(std::string_view kernelType) {
    constexpr std::array types = {"Cast",     "Concat",         "DequantizeLinear", "Gather",
                                  "Identity", "QuantizeLinear", "Reshape",          "Slice",
                                  "Split",    "Squeeze",        "Transpose",        "Unsqueeze"};
    return kernelType.starts_with("Memcpy") || kernelType.starts_with("Reorder") ||
           std::ranges::count(types, kernelType) > 0;
}

bool mayBeExpanded(std::string_view opType) {
    constexpr std::array types = {"Bernoulli",
                                  "CastLike",
                                  "CenterCropPad",
                                  "GroupNormalization",
                                  "HardSwish",
                                  "Mish",
                                  "NegativeLogLikelihoodLoss",
                                  "SequenceMap",
                                  "SoftmaxCrossEntropyLoss",
                                  "Swish"};
    return std::ranges::count(types, opType) > 0;
}

}  // namespace kerf::ort
