find_package(Qt6 REQUIRED COMPONENTS Widgets)

kerf_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(kerf_window STATIC ${sources})
set_target_properties(kerf_window PROPERTIES AUTOMOC ON)
target_link_libraries(kerf_window PUBLIC kerf_widgets kerf_options)
target_precompile_headers(kerf_window REUSE_FROM kerf_widgets)

add_executable(kerf-gui main.cpp)
target_link_libraries(kerf-gui PRIVATE kerf_window)
kerf_accept_plugins(kerf-gui)
target_precompile_headers(kerf-gui REUSE_FROM kerf_widgets)
target_compile_definitions(kerf-gui PRIVATE KERF_VERSION="${PROJECT_VERSION}")
