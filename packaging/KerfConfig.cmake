# Gives the target Kerf::engine.
include(CMakeFindDependencyMacro)
find_dependency(Eigen3)
find_dependency(fmt)
find_dependency(nlohmann_json)
find_dependency(OpenMP)
find_dependency(Protobuf)
include(${CMAKE_CURRENT_LIST_DIR}/KerfTargets.cmake)
