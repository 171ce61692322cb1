# The optional backends. cuda and opencl need only headers to build, since their libraries are loaded at run time.
option(KERF_CUDA "Build the cuda device, if the CUDA Toolkit and cuDNN are found" ON)
option(KERF_OPENCL "Build the opencl device, if the OpenCL and CLBlast headers are found" ON)

# All of a backend but FOLDER_backend.cpp, which is always built, so that its targets can be planned for anywhere.
macro(kerf_device_sources OUT FOLDER)
    kerf_sources(${OUT} backends/${FOLDER})
    list(FILTER ${OUT} EXCLUDE REGEX "/${FOLDER}_backend.cpp$")
endmacro()

# Builds the sources in backends/FOLDER if every one of the following headers is found, and otherwise leaves them out.
function(kerf_optional_device FOLDER)
    string(TOUPPER ${FOLDER} name)
    kerf_device_sources(sources ${FOLDER})
    set(folders)
    foreach(header ${ARGN})
        string(MAKE_C_IDENTIFIER KERF_${header}_DIR found)
        find_path(${found} ${header} HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include)
        if(NOT KERF_${name} OR NOT ${found})
            message(STATUS "Leaving out the ${FOLDER} device: KERF_${name} is off, or ${header} is missing")
            set_property(SOURCE ${sources} PROPERTY HEADER_FILE_ONLY ON)
            set(KERF_WITH_${name} OFF CACHE INTERNAL "")
            return()
        endif()
        list(APPEND folders ${${found}})
    endforeach()
    list(REMOVE_DUPLICATES folders)
    list(REMOVE_ITEM folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
    list(TRANSFORM folders PREPEND -isystem)
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS ${folders})
    set_property(SOURCE backends/${FOLDER}/${FOLDER}_backend.cpp APPEND PROPERTY COMPILE_DEFINITIONS KERF_WITH_${name})
    set(KERF_WITH_${name} ON CACHE INTERNAL "")
endfunction()

kerf_optional_device(cuda cuda.h nvrtc.h cublasLt.h cudnn_graph.h)
kerf_optional_device(opencl CL/opencl.h clblast_c.h)

if(KERF_DNNL)
    find_library(DNNL_LIBRARY dnnl REQUIRED)
    find_path(DNNL_INCLUDE_DIR dnnl.hpp REQUIRED)
    if(NOT DNNL_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
        # Only for the files that use it: its prefix may hold other versions of protobuf or fmt too.
        kerf_sources(users backends/dnnl)
        set_property(SOURCE ${users} ir/ops/kernels/gemm.cpp APPEND PROPERTY COMPILE_OPTIONS -isystem${DNNL_INCLUDE_DIR})
    endif()
    target_link_libraries(kerf_engine PRIVATE ${DNNL_LIBRARY})
    set_property(SOURCE ir/ops/kernels/gemm.cpp backends/dnnl/dnnl_backend.cpp APPEND PROPERTY
                 COMPILE_DEFINITIONS KERF_WITH_DNNL)
else()
    kerf_device_sources(sources dnnl)
    set_property(SOURCE ${sources} PROPERTY HEADER_FILE_ONLY ON)
endif()


if(KERF_STATIC)
    set_property(SOURCE api/plugins.cpp APPEND PROPERTY COMPILE_DEFINITIONS KERF_STATIC)
endif()
