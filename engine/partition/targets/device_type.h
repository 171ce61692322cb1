#pragma once

namespace kerf {

/// Caffe2's device types, with its numbers.
enum class DeviceTypeProto {
    CPU = 0,
    CUDA = 1,
    MKLDNN = 2,
    OPENGL = 3,
    OPENCL = 4,
    IDEEP = 5,
    HIP = 6,
    FPGA = 7,
    MSNPU = 8,
    XLA = 9,
    MLC = 10,
};

}  // namespace kerf
