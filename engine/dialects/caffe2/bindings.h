#pragma once

#include "engine/dialects/caffe2/records.h"
#include "engine/ir/lowering/node_reader.h"
#include "engine/runtime/workspace.h"

namespace kerf::caffe2 {

/// The blobs of a Do op's net that stand for blobs outside it.
Workspace::Bindings bindingsOf(const AttributeReader& op, const Nesting& nesting);

}  // namespace kerf::caffe2
