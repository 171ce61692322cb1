# Every build compiles the fuzzers, so that they keep up with the engine. Only Clang can link them.
kerf_sources(sources .)
add_library(kerf_fuzzers OBJECT ${sources})
target_link_libraries(kerf_fuzzers PUBLIC kerf_engine)
target_compile_definitions(kerf_fuzzers PRIVATE KERF_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
                                                KERF_BUILD_FOLDER="${PROJECT_BINARY_DIR}")
if(KERF_FUZZ)
    target_compile_options(kerf_fuzzers PRIVATE -O1)
    add_executable(kerf_fuzz)
    target_link_libraries(kerf_fuzz PRIVATE kerf_fuzzers)
    target_link_options(kerf_fuzz PRIVATE -fsanitize=fuzzer)
endif()
