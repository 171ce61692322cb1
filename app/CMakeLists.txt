find_package(CLI11 REQUIRED)

kerf_sources(sources options)
add_library(kerf_options STATIC ${sources})
target_link_libraries(kerf_options PUBLIC kerf_engine PRIVATE CLI11::CLI11)
target_compile_definitions(kerf_options PRIVATE KERF_VERSION="${PROJECT_VERSION}")

kerf_sources(sources cli)
add_executable(kerf ${sources})
target_link_libraries(kerf PRIVATE kerf_options)
kerf_accept_plugins(kerf)
target_precompile_headers(kerf PRIVATE ${KERF_STD_HEADERS} <nlohmann/json.hpp>)

if(KERF_GUI)
    add_subdirectory(gui)
endif()
