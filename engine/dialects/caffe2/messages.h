#pragma once

#include <google/protobuf/arena.h>

#include <string>
#include <string_view>
#include <vector>

#include "engine/dialects/caffe2/records.h"
#include "engine/ir/files/deferred.h"
#include "proto/caffe2.pb.h"

/// Between Caffe2's messages and Kerf's attributes and tensors.
namespace kerf::caffe2 {

using pb::caffe2::Argument;
using pb::caffe2::QTensorProto;
using pb::caffe2::TensorProto;
using Arguments = google::protobuf::RepeatedPtrField<Argument>;

struct NetSource {
    google::protobuf::Arena arena;
    DeferredFiles files;

    template <class Message>
    Message& make() {
        return *google::protobuf::Arena::CreateMessage<Message>(&arena);
    }
};

/// Parses a binary or text file, which is known by content. Large fields of a binary file stay on disk.
void parseFile(const Path& path, NetSource& source, google::protobuf::Message& message);
/// Readies a parsed net: brings retired fields up to date, and leaves nothing on disk but the values of fills.
void settle(NetDef& net, const NetSource& source);
std::string textOf(const google::protobuf::Message& message);

const Argument* findArgument(const Arguments& arguments, std::string_view name);
Argument& addArgument(Arguments& arguments, std::string_view name);

/// One for each argument, in order. Nested nets are left to the caller.
std::vector<Attribute> attributesOf(const Arguments& arguments);
/// The same, with the values of a given fill as a Weight.
std::vector<Attribute> attributesOf(const OperatorDef& op, const SourcePtr& source);
/// For all but nested nets. A Weight is written as the `values` of an op of type `opType`.
void setArgument(Argument& argument, const Attribute::Data& data, std::string_view opType = {});

/// The elements that a tensor, or a chunk of one, holds, as a vector.
Tensor elementsOf(const TensorProto& tensor);

/// Adds the ops that make `blob` hold the weight.
void addGivenFill(NetDef& net, const std::string& blob, const Weight& weight);

}  // namespace kerf::caffe2
