#include "engine/dialects/caffe2/shape_info.h"

#include "engine/dialects/caffe2/data_types.h"
#include "engine/ir/graph/stored_shape.h"

namespace kerf::caffe2 {
namespace {

template <class Message>
void describe(Message& tensor, Numbers<int32_t>& dimTypes, const BoundShape& shape) {
    tensor.set_name(shape.name);
    tensor.set_data_type(TensorProto::DataType(codeOf(shape.type.dtype)));
    for (const Dim& dim : shape.type.shape) tensor.add_dims(dim.value());
    for (const DimType type : shape.dimTypes) dimTypes.Add(int32_t(type));
}

BoundShape described(const TensorProto& tensor) {
    return boundShapeFrom(tensor.name(), tensor.data_type(), tensor.dims(), tensor.int32_data());
}

BoundShape described(const QTensorProto& tensor) {
    BoundShape shape = boundShapeFrom(tensor.name(), tensor.data_type(), tensor.dims(), tensor.data());
    const bool listed = tensor.scales_size() == 1 && tensor.biases_size() == 1;
    shape.type.quantization =
        listed ? quantizationFrom(tensor.scales(0), tensor.biases(0)) : quantizationFrom(tensor.scale(), tensor.bias());
    return shape;
}

}  // namespace

std::optional<BoundShape> boundShapeOf(const Shapes& shapes, ValueId value) {
    const TensorType* type = shapes.type(value);
    const std::optional<Ints> bounds = type && codeOf(type->dtype) != 0 ? boundsOf(type->shape) : std::nullopt;
    if (!bounds) return std::nullopt;
    BoundShape shape{shapes.graph->values[value].name, type->withShape(toShape(*bounds))};
    for (const Dim& dim : type->shape) shape.dimTypes.push_back(shapes.dimType(dim));
    return shape;
}

void addShapeInfo(Arguments& arguments, std::string_view prefix, const std::vector<BoundShape>& shapes) {
    Argument& plain = addArgument(arguments, fmt::format("{}shape_info", prefix));
    Argument* quantized = nullptr;
    for (const BoundShape& shape : shapes) {
        if (!shape.type.quantization) {
            TensorProto& tensor = *plain.add_tensors();
            describe(tensor, *tensor.mutable_int32_data(), shape);
            continue;
        }
        if (!quantized) quantized = &addArgument(arguments, fmt::format("{}qshape_info", prefix));
        QTensorProto& tensor = *quantized->add_qtensors();
        describe(tensor, *tensor.mutable_data(), shape);
        tensor.set_precision(elementBits(shape.type.dtype));
        tensor.set_is_signed(isSigned(shape.type.dtype));
        tensor.set_scale(shape.type.quantization->scale);
        tensor.set_bias(shape.type.quantization->zeroPoint);
        tensor.add_scales(tensor.scale());
        tensor.add_biases(tensor.bias());
    }
}

BoundShape boundShapeFrom(const std::string& name, int dataType, const Numbers<int64_t>& dims,
                          const Numbers<int32_t>& dimTypes) {
    BoundShape shape{name, {dtypeFromCode(dataType), withContext(fmt::format("\"{}\"", name), [&] {
                                return storedShape({dims.begin(), dims.end()});
                            })}};
    for (const int32_t type : dimTypes) shape.dimTypes.push_back(DimType(type));
    shape.dimTypes.resize(dims.size(), DimType::Constant);
    return shape;
}

std::vector<BoundShape> readShapeInfo(const Arguments& arguments) {
    std::vector<BoundShape> shapes;
    const auto add = [&](const auto& tensor) {
        try {
            if (dtypeFromCode(tensor.data_type()) != DType::Unknown) shapes.push_back(described(tensor));
        } catch (const Error&) {
            return;
        }
    };
    if (const Argument* plain = findArgument(arguments, "shape_info")) std::ranges::for_each(plain->tensors(), add);
    if (const Argument* quantized = findArgument(arguments, "qshape_info"))
        std::ranges::for_each(quantized->qtensors(), add);
    return shapes;
}

bool isShapeInfo(std::string_view argumentName) {
    return argumentName == "shape_info" || argumentName == "qshape_info";
}

TensorType symbolicType(const BoundShape& shape) {
    TensorType type = shape.type;
    for (int axis = 0; axis < type.rank(); ++axis) {
        const DimType kind = shape.dimTypes[axis];
        if (kind == DimType::Constant) continue;
        const std::string name = kind == DimType::Batch ? "batch" : fmt::format("{}_dim{}", shape.name, axis);
        type.shape[axis] = Dim::symbol(name, type.shape[axis].value());
    }
    return type;
}

}  // namespace kerf::caffe2
