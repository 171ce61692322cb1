# Gives the targets Kerf::engine, for programs, and Kerf::plugin, for plugins.
include(CMakeFindDependencyMacro)
find_dependency(Eigen3)
find_dependency(fmt)
find_dependency(nlohmann_json)
find_dependency(OpenMP)
find_dependency(Protobuf)
include(${CMAKE_CURRENT_LIST_DIR}/KerfTargets.cmake)
