# Links all but the C library into the programs, and strips them. That one stays shared, for loading CUDA.
set(Protobuf_USE_STATIC_LIBS ON)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libgomp.a OUTPUT_VARIABLE gomp
                OUTPUT_STRIP_TRAILING_WHITESPACE)
set(OpenMP_gomp_LIBRARY ${gomp} CACHE FILEPATH "GCC's OpenMP library")

# Debian has no static fmt. Its header-only form is compiled once, rather than in every file, with every function kept.
find_package(fmt REQUIRED)
file(CONFIGURE OUTPUT fmt.cpp CONTENT "#include <fmt/format.h>\n")
add_library(kerf_fmt OBJECT ${PROJECT_BINARY_DIR}/fmt.cpp)
target_link_libraries(kerf_fmt PRIVATE fmt::fmt-header-only)
target_compile_options(kerf_fmt PRIVATE -fkeep-inline-functions -fno-inline)
link_libraries($<TARGET_OBJECTS:kerf_fmt>)

add_link_options(-static-libstdc++ -static-libgcc -s LINKER:--as-needed LINKER:--exclude-libs,ALL)
