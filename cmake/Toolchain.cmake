# Compiler settings and helpers that every target shares.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Without a build type, most code gets -O1, which builds faster. Hot code asks for more with kerf_optimize().
if(NOT CMAKE_BUILD_TYPE)
    add_compile_options(-O1)
endif()
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers -fno-math-errno
                    -fno-semantic-interposition $<$<BOOL:${KERF_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 and 13 raise these falsely inside the standard library.
    add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-array-bounds -Wno-stringop-overflow
                        -Wno-stringop-overread -Wno-free-nonheap-object -Wno-psabi)
else()
    # Clang raises the first inside GCC 12's library, and the second where a sanitizer keeps a loop from vectorizing.
    add_compile_options(-Wno-deprecated-declarations -Wno-pass-failed)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # These settings let checkouts in different folders share results, precompiled headers included.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_INODECACHE=1
        CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
    add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>
                        "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()
find_program(MOLD mold)
if(MOLD)
    add_link_options(-fuse-ld=mold)
endif()

# Sets OUT to the sources and headers under the given folders.
function(kerf_sources OUT)
    set(found)
    foreach(folder ${ARGN})
        file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
        list(APPEND found ${files})
    endforeach()
    set(${OUT} ${found} PARENT_SCOPE)
endfunction()

# Compiles the sources that match the given patterns at LEVEL, such as -O3.
function(kerf_optimize LEVEL)
    if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
        file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
        set_property(SOURCE ${files} APPEND PROPERTY COMPILE_OPTIONS ${LEVEL})
        # GCC 12 crashes on a header that was precompiled at another level.
        set_property(SOURCE ${files} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
    endif()
endfunction()

set(KERF_STD_HEADERS <algorithm> <array> <chrono> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric>
    <optional> <random> <set> <span> <stop_token> <string> <unordered_map> <unordered_set> <variant> <vector>
    <fmt/format.h>)
