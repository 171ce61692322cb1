find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED)
find_package(Eigen3 REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/graph/adjacency_list.hpp REQUIRED)
find_package(nlohmann_json REQUIRED)

include(${PROJECT_SOURCE_DIR}/resources/targets/embed.cmake)

kerf_sources(sources .)
if(NOT KERF_DNNL)
    list(FILTER sources EXCLUDE REGEX "/devices/dnnl/")
endif()

add_library(kerf_engine STATIC ${sources})
target_include_directories(kerf_engine PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/kerf>)
target_compile_features(kerf_engine INTERFACE cxx_std_20)
target_link_libraries(kerf_engine PUBLIC fmt::fmt kerf_proto nlohmann_json::nlohmann_json
                      PRIVATE OpenMP::OpenMP_CXX Eigen3::Eigen)
target_precompile_headers(kerf_engine PRIVATE ${KERF_STD_HEADERS})
set_property(SOURCE partition/min_cut.cpp APPEND PROPERTY COMPILE_OPTIONS -idirafter${BOOST_INCLUDE_DIR})
if(KERF_FUZZ)
    target_compile_options(kerf_engine PRIVATE -fsanitize=fuzzer-no-link)
endif()

kerf_optimize(-O2 graph/*.cpp lowering/*.cpp ops/*.cpp)
kerf_optimize("-O3;-fno-trapping-math;-ffp-contract=fast" ops/kernels/*.cpp)

include(runtime/devices/gpu/devices.cmake)

if(KERF_DNNL)
    find_library(DNNL_LIBRARY dnnl REQUIRED)
    find_path(DNNL_INCLUDE_DIR dnnl.hpp REQUIRED)
    if(NOT DNNL_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
        # Only for the files that use it: its prefix may hold other versions of protobuf or fmt too.
        kerf_sources(users runtime/devices/dnnl)
        set_property(SOURCE ${users} ops/kernels/gemm.cpp APPEND PROPERTY COMPILE_OPTIONS -isystem${DNNL_INCLUDE_DIR})
    endif()
    target_link_libraries(kerf_engine PRIVATE ${DNNL_LIBRARY})
    set_property(SOURCE ops/kernels/gemm.cpp runtime/devices/device_list.cpp APPEND
                 PROPERTY COMPILE_DEFINITIONS KERF_WITH_DNNL)
endif()
