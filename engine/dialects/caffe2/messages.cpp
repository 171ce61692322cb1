#include "engine/dialects/caffe2/messages.h"

#include <google/protobuf/stubs/logging.h>
#include <google/protobuf/text_format.h>

#include "engine/base/limits.h"
#include "engine/base/text_message.h"
#include "engine/dialects/caffe2/data_types.h"
#include "engine/ir/graph/stored_shape.h"

namespace kerf::caffe2 {
namespace {

template <class T>
Tensor vectorOf(const google::protobuf::RepeatedField<T>& numbers) {
    return Tensor::fromBytes(dtypeOf<T>(), {numbers.size()}, numbers.data(), numbers.size() * sizeof(T));
}

Tensor vectorOf(const std::string& bytes, DType type = DType::UInt8) {
    require(elementSize(type) > 0, "Kerf cannot read {} tensors", type);
    // A bool may hold only 0 or 1, and a file any byte.
    if (type == DType::Bool) return vectorOf(bytes).cast(type);
    return Tensor::fromBytes(type, {int64_t(bytes.size()) / elementSize(type)}, bytes.data(), bytes.size());
}

Tensor valuesOf(const Argument& values) {
    if (values.has_s()) return vectorOf(values.s());
    if (values.strings_size() == 1) return vectorOf(values.strings(0));
    return values.ints().empty() ? vectorOf(values.floats()) : vectorOf(values.ints());
}

/// The weight that a given fill makes, or null where only its row can tell.
WeightPtr givenWeight(const OperatorDef& op, const Argument& values, const SourcePtr& source) {
    const Argument* shape = findArgument(op.arg(), "shape");
    TensorType type{givenFillType(op.type())};
    if (!shape || type.dtype == DType::String || findArgument(op.arg(), "dtype")) return nullptr;
    if (op.type() == "GivenTensorFill" && !values.ints().empty()) return nullptr;
    type.shape = storedShape({shape->ints().begin(), shape->ints().end()});
    if (op.type().starts_with("Int8")) {
        const Argument* scale = findArgument(op.arg(), "Y_scale");
        const Argument* zeroPoint = findArgument(op.arg(), "Y_zero_point");
        type.quantization = quantizationFrom(scale ? scale->f() : 1, zeroPoint ? double(zeroPoint->i()) : 0);
    }
    return std::make_shared<Weight>(type, [source, type, &op, &values] {
        Argument whole;
        if (values.has_kerf_deferred()) source->files.restore(whole = values);
        const Tensor elements = valuesOf(values.has_kerf_deferred() ? whole : values);
        require(type.elements() == elements.size(), "\"{}\" has the shape {}, but its {} holds {} values",
                op.output().empty() ? "" : op.output(0), type.shape, op.type(), elements.size());
        return elements.cast(type.dtype).reshaped(toInts(type.shape));
    });
}

bool isGivenValues(const OperatorDef& op, const Argument& argument) {
    return argument.name() == "values" && givenFillType(op.type()) != DType::Unknown;
}

Attribute::Data dataOf(const Argument& argument) {
    if (argument.has_i()) return argument.i();
    if (argument.has_f()) return argument.f();
    if (argument.has_s()) return argument.s();
    if (!argument.floats().empty()) return std::vector<float>(argument.floats().begin(), argument.floats().end());
    if (!argument.strings().empty()) {
        return std::vector<std::string>(argument.strings().begin(), argument.strings().end());
    }
    if (argument.has_n() || argument.has_t() ||
        argument.nets_size() + argument.tensors_size() + argument.qtensors_size()) {
        return {};
    }
    return Ints(argument.ints().begin(), argument.ints().end());
}

void renameRetiredField(pb::caffe2::DeviceOption& option) {
    option.set_device_id(option.cuda_gpu_id());
    option.clear_cuda_gpu_id();
}

void settleArgument(Argument& argument, const NetSource& source, bool mayStayOnDisk) {
    if (argument.has_n()) return settle(*argument.mutable_n(), source);
    for (NetDef& net : *argument.mutable_nets()) settle(net, source);
    const bool holdsTensors = argument.has_t() || !argument.tensors().empty();
    if (holdsTensors || (argument.has_kerf_deferred() && !mayStayOnDisk)) source.files.restore(argument);
}

void setValues(Argument& argument, const Tensor& tensor, std::string_view opType) {
    if (opType == "Int8GivenTensorFill" || opType == "GivenTensorByteStringToUInt8Fill") {
        std::string* bytes = opType == "Int8GivenTensorFill" ? argument.mutable_s() : argument.add_strings();
        bytes->assign(reinterpret_cast<const char*>(tensor.raw()), tensor.bytes());
    } else if (isFloat(tensor.dtype())) {
        const Tensor floats = tensor.cast(DType::Float32);
        require(tensor.dtype() != DType::Float64 || floats.cast(DType::Float64) == tensor,
                "a Caffe2 net stores numbers as float32, which would round these float64 values");
        argument.mutable_floats()->Add(floats.data<float>(), floats.data<float>() + floats.size());
    } else {
        const Ints integers = tensor.toInts();
        argument.mutable_ints()->Add(integers.begin(), integers.end());
    }
}

}  // namespace

void parseFile(const Path& path, NetSource& source, google::protobuf::Message& message) {
    constexpr uint64_t sampleBytes = 4096;
    const InputFile file(path);
    if (!looksLikeText(file.read(0, std::min(file.size(), sampleBytes)))) return source.files.parse(path, message);
    try {
        parseTextMessage(readTextFile(path), message);
    } catch (const Error&) {
        // A binary net with no ops can consist of printable bytes alone.
        if (!message.ParseFromString(readFile(path)) || !message.GetReflection()->GetUnknownFields(message).empty())
            throw;
    }
}

void settle(NetDef& net, const NetSource& source) {
    require(net.op_size() <= limits::ops, "the net has {} ops; the limit is {}", net.op_size(), limits::ops);
    if (net.device_option().has_cuda_gpu_id()) renameRetiredField(*net.mutable_device_option());
    for (Argument& argument : *net.mutable_arg()) settleArgument(argument, source, false);
    for (OperatorDef& op : *net.mutable_op()) {
        if (op.device_option().has_cuda_gpu_id()) renameRetiredField(*op.mutable_device_option());
        for (Argument& argument : *op.mutable_arg()) settleArgument(argument, source, isGivenValues(op, argument));
    }
}

std::string textOf(const google::protobuf::Message& message) {
    std::string text;
    google::protobuf::TextFormat::PrintToString(message, &text);
    return text;
}

const Argument* findArgument(const Arguments& arguments, std::string_view name) {
    for (const Argument& argument : arguments) {
        if (argument.name() == name) return &argument;
    }
    return nullptr;
}

Argument& addArgument(Arguments& arguments, std::string_view name) {
    Argument& argument = *arguments.Add();
    argument.set_name(std::string(name));
    return argument;
}

std::vector<Attribute> attributesOf(const Arguments& arguments) {
    std::vector<Attribute> attributes;
    attributes.reserve(arguments.size());
    for (const Argument& argument : arguments) {
        attributes.push_back({argument.name(), dataOf(argument), int(attributes.size())});
    }
    return attributes;
}

std::vector<Attribute> attributesOf(const OperatorDef& op, const SourcePtr& source) {
    if (givenFillType(op.type()) == DType::Unknown) return attributesOf(op.arg());
    std::vector<Attribute> attributes;
    for (const Argument& argument : op.arg()) {
        Attribute& attribute = attributes.emplace_back(Attribute{argument.name(), {}, int(attributes.size())});
        if (WeightPtr weight = isGivenValues(op, argument) ? givenWeight(op, argument, source) : nullptr) {
            attribute.data = std::move(weight);
        } else {
            Argument whole = argument;
            if (whole.has_kerf_deferred()) source->files.restore(whole);
            attribute.data = dataOf(whole);
        }
    }
    return attributes;
}

void setArgument(Argument& argument, const Attribute::Data& data, std::string_view opType) {
    if (const auto* integer = std::get_if<int64_t>(&data)) argument.set_i(*integer);
    if (const auto* real = std::get_if<float>(&data)) argument.set_f(*real);
    if (const auto* text = std::get_if<std::string>(&data)) argument.set_s(*text);
    if (const auto* list = std::get_if<Ints>(&data)) argument.mutable_ints()->Add(list->begin(), list->end());
    if (const auto* list = std::get_if<std::vector<float>>(&data)) {
        argument.mutable_floats()->Add(list->begin(), list->end());
    }
    if (const auto* list = std::get_if<std::vector<std::string>>(&data)) {
        for (const std::string& text : *list) argument.add_strings(text);
    }
    if (const auto* weight = std::get_if<WeightPtr>(&data)) setValues(argument, (*weight)->load(), opType);
}

Tensor elementsOf(const TensorProto& tensor) {
    const DType type = dtypeFromCode(tensor.data_type());
    if (tensor.data_format() == 1) return vectorOf(tensor.raw_data(), DType::BFloat16).cast(type);
    if (tensor.has_raw_data()) return vectorOf(tensor.raw_data(), type);
    if (tensor.has_byte_data()) return vectorOf(tensor.byte_data(), type);
    switch (type) {
    case DType::Float32: return vectorOf(tensor.float_data());
    case DType::Float64: return vectorOf(tensor.double_data());
    case DType::Int64: return vectorOf(tensor.int64_data());
    case DType::Float16: {
        const Tensor bits = vectorOf(tensor.int32_data()).cast(DType::UInt16);
        return {type, bits.dims(), bits.storage()};
    }
    default: return vectorOf(tensor.int32_data()).cast(type);
    }
}

void addGivenFill(NetDef& net, const std::string& blob, const Weight& weight) {
    const TensorType& type = weight.type();
    require(codeOf(type.dtype) != 0 && type.dtype != DType::String, "Kerf cannot write \"{}\": it holds {}", blob,
            type);
    // Caffe2 has no fill of its own for float16 (Glow has) or for some integers, so those are converted after loading.
    const bool isHalf = type.dtype == DType::Float16;
    const std::string_view direct = isHalf ? "" : givenFillFor(type.dtype, type.quantization.has_value());

    OperatorDef& fill = *net.add_op();
    fill.set_type(std::string(direct.empty() ? givenFillFor(isHalf ? DType::Float32 : DType::Int32, false) : direct));
    fill.add_output(direct.empty() ? blob + ".wide" : blob);
    Arguments& arguments = *fill.mutable_arg();
    setArgument(addArgument(arguments, "shape"), toInts(type.shape));
    withContext(fmt::format("\"{}\"", blob),
                [&] { setValues(addArgument(arguments, "values"), weight.load(), fill.type()); });
    if (type.quantization) {
        addArgument(arguments, "Y_scale").set_f(type.quantization->scale);
        addArgument(arguments, "Y_zero_point").set_i(type.quantization->zeroPoint);
    }
    if (!direct.empty()) return;

    OperatorDef& conversion = *net.add_op();
    conversion.set_type(isHalf ? "FloatToHalf" : "Cast");
    conversion.add_input(fill.output(0));
    conversion.add_output(blob);
    if (!isHalf) addArgument(*conversion.mutable_arg(), "to").set_i(codeOf(type.dtype));
}

}  // namespace kerf::caffe2
