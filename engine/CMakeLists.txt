find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED)
find_package(Eigen3 REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/graph/adjacency_list.hpp REQUIRED)
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED) # Only its headers are used.
find_package(nlohmann_json REQUIRED)

include(${PROJECT_SOURCE_DIR}/resources/targets/embed.cmake)

# Each folder may include only itself and those before it.
set(layers base ir runtime transform partition layout dialects backends api)

add_library(kerf_engine STATIC)
target_include_directories(kerf_engine INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/kerf>)
target_link_options(kerf_engine INTERFACE LINKER:--undefined=kerfRegisterBuiltIns)
target_compile_features(kerf_engine INTERFACE cxx_std_20)
set(public_libraries fmt::fmt kerf_proto nlohmann_json::nlohmann_json)
set(private_libraries OpenMP::OpenMP_CXX Eigen3::Eigen ${CMAKE_DL_LIBS})
target_link_libraries(kerf_engine PUBLIC ${public_libraries} PRIVATE ${private_libraries})

foreach(layer ${layers})
    kerf_sources(sources ${layer})
    add_library(kerf_${layer} OBJECT ${sources})
    target_link_libraries(kerf_${layer} PRIVATE ${public_libraries} ${private_libraries})
    target_sources(kerf_engine PRIVATE $<TARGET_OBJECTS:kerf_${layer}>)

    # Its include path holds links to the folders that it may see, so the compiler does not find the others.
    set(root ${PROJECT_BINARY_DIR}/layers/${layer})
    list(APPEND visible ${layer})
    file(REMOVE_RECURSE ${root})
    file(MAKE_DIRECTORY ${root}/engine)
    foreach(folder ${visible})
        file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${root}/engine/${folder} SYMBOLIC)
    endforeach()
    target_include_directories(kerf_${layer} PRIVATE ${root})

    if(layer STREQUAL base)
        target_precompile_headers(kerf_base PRIVATE ${KERF_STD_HEADERS})
    else()
        target_precompile_headers(kerf_${layer} REUSE_FROM kerf_base)
    endif()
    if(KERF_FUZZ)
        target_compile_options(kerf_${layer} PRIVATE -fsanitize=fuzzer-no-link)
    endif()
endforeach()

set_property(SOURCE layout/geometry/ranking.cpp partition/tuning/min_cut.cpp
             APPEND PROPERTY COMPILE_OPTIONS -idirafter${BOOST_INCLUDE_DIR})
kerf_optimize(-O2 ir/graph/*.cpp ir/lowering/*.cpp ir/ops/*.cpp)
kerf_optimize("-O3;-fno-trapping-math;-ffp-contract=fast" ir/ops/kernels/*.cpp)
kerf_sources(kernels ir/ops/kernels)
set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -idirafter${HIGHWAY_INCLUDE_DIR})

include(backends/backends.cmake)
