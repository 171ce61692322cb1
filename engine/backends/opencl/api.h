#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>

#include <memory>
#include <type_traits>

#include "engine/base/platform/shared_library.h"

namespace kerf::opencl {

struct Api {
    SharedLibrary library{"libOpenCL.so.1", "OpenCL"};
    KERF_IMPORT(clGetPlatformIDs);
    KERF_IMPORT(clGetDeviceIDs);
    KERF_IMPORT(clGetDeviceInfo);
    KERF_IMPORT(clCreateContext);
    KERF_IMPORT(clReleaseContext);
    KERF_IMPORT(clCreateCommandQueue);
    KERF_IMPORT(clReleaseCommandQueue);
    KERF_IMPORT(clCreateBuffer);
    KERF_IMPORT(clReleaseMemObject);
    KERF_IMPORT(clCreateProgramWithSource);
    KERF_IMPORT(clBuildProgram);
    KERF_IMPORT(clGetProgramBuildInfo);
    KERF_IMPORT(clReleaseProgram);
    KERF_IMPORT(clCreateKernel);
    KERF_IMPORT(clSetKernelArg);
    KERF_IMPORT(clReleaseKernel);
    KERF_IMPORT(clEnqueueNDRangeKernel);
    KERF_IMPORT(clEnqueueFillBuffer);
    KERF_IMPORT(clEnqueueWriteBuffer);
    KERF_IMPORT(clEnqueueReadBuffer);
    KERF_IMPORT(clEnqueueMarkerWithWaitList);
    KERF_IMPORT(clGetEventProfilingInfo);
    KERF_IMPORT(clReleaseEvent);
    KERF_IMPORT(clFinish);
};

struct BlasApi {
    SharedLibrary library{"libclblast.so.1", "CLBlast"};
    KERF_IMPORT(CLBlastSgemmStridedBatched);
    KERF_IMPORT(CLBlastDgemmStridedBatched);
    KERF_IMPORT(CLBlastSgemmWithTempBuffer);
    KERF_IMPORT(CLBlastDgemmWithTempBuffer);
    KERF_IMPORT(CLBlastSGemmTempBufferSize);
    KERF_IMPORT(CLBlastDGemmTempBufferSize);
};

/// An OpenCL object, with the function that releases it.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

}  // namespace kerf::opencl
