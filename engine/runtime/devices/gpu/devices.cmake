# The cuda and opencl devices. Each needs only headers to build, since its libraries are loaded at run time.
option(KERF_CUDA "Build the cuda device, if the CUDA Toolkit and cuDNN are found" ON)
option(KERF_OPENCL "Build the opencl device, if the OpenCL and CLBlast headers are found" ON)

# Builds the sources in devices/FOLDER if every one of the following headers is found, and otherwise leaves them out.
function(kerf_optional_device FOLDER)
    string(TOUPPER ${FOLDER} name)
    kerf_sources(sources runtime/devices/${FOLDER})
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
    set_property(SOURCE runtime/devices/device_list.cpp APPEND PROPERTY COMPILE_DEFINITIONS KERF_WITH_${name})
    set(KERF_WITH_${name} ON CACHE INTERNAL "")
endfunction()

kerf_optional_device(cuda cuda.h nvrtc.h cublasLt.h cudnn_graph.h)
kerf_optional_device(opencl CL/opencl.h clblast_c.h)
target_link_libraries(kerf_engine PRIVATE ${CMAKE_DL_LIBS})

# These only describe work for the GPU, and are slow to optimize.
kerf_optimize(-O0 runtime/devices/cuda/blas.cpp runtime/devices/cuda/dnn.cpp runtime/check/kernel_cases.cpp)
