find_package(Qt6 REQUIRED COMPONENTS Test)
add_compile_options(-O0)

# In a file rather than a definition, so that compiled tests do not depend on where the checkout is.
file(WRITE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/source_folder.txt ${PROJECT_SOURCE_DIR})

kerf_sources(sources support)
add_library(kerf_test_support STATIC ${sources})
target_link_libraries(kerf_test_support PUBLIC kerf_engine Qt6::Test)
target_compile_definitions(kerf_test_support PUBLIC QT_NO_KEYWORDS)
target_precompile_headers(kerf_test_support PRIVATE ${KERF_STD_HEADERS} <QTest>)

add_library(toy_backend MODULE plugins/toy_backend.cpp)
add_library(toy_dialect MODULE plugins/toy_dialect.cpp)
add_library(relu_device MODULE ../examples/device/relu_device.cpp)
set(plugins toy_backend toy_dialect relu_device)
set_target_properties(${plugins} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                                            LINK_LIBRARIES kerf_plugin)

# One binary holds every suite under FOLDER. Each *_test.cpp is a suite, and a CTest test, of that name.
function(kerf_test_binary TARGET FOLDER)
    kerf_sources(sources ${FOLDER})
    if(NOT KERF_WITH_CUDA)
        list(FILTER sources EXCLUDE REGEX "/cuda_test")
    endif()
    if(KERF_STATIC)
        list(FILTER sources EXCLUDE REGEX "/(backend|backend_window|dialect)_test")
    endif()
    add_executable(${TARGET} ${sources})
    set_target_properties(${TARGET} PROPERTIES AUTOMOC ON)
    target_link_libraries(${TARGET} PRIVATE kerf_test_support ${ARGN})
    kerf_accept_plugins(${TARGET})
    add_dependencies(${TARGET} kerf ${plugins})
    list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
    foreach(source ${sources})
        cmake_path(GET source STEM suite)
        add_test(NAME ${suite} COMMAND ${TARGET} ${suite})
        set_tests_properties(${suite} PROPERTIES TIMEOUT 900 ENVIRONMENT
                             "QT_QPA_PLATFORM=offscreen;OMP_WAIT_POLICY=passive;${KERF_SANITIZER_ENVIRONMENT}")
    endforeach()
endfunction()

kerf_test_binary(engine_tests engine)
target_precompile_headers(engine_tests REUSE_FROM kerf_test_support)

if(KERF_GUI)
    kerf_test_binary(widget_tests widgets kerf_window)
    target_precompile_headers(widget_tests PRIVATE ${KERF_STD_HEADERS} <QTest> <QtWidgets>)
    add_dependencies(widget_tests kerf-gui)

    # Not with kerf_test_support, whose unoptimized copies of templates would replace those of the window.
    add_executable(view_bench bench/view_bench.cpp support/large_nets.cpp support/nets.cpp)
    target_compile_options(view_bench PRIVATE -O1)
    target_link_libraries(view_bench PRIVATE kerf_window kerf_options Qt6::Test)
endif()

set(KERF_TEST_PYTHON "" CACHE FILEPATH "A Python that has differential/requirements.txt; setup.sh test installs one")
if(KERF_TEST_PYTHON)
    add_test(NAME differential COMMAND ${KERF_TEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/differential/differential.py 120)
    set_tests_properties(differential PROPERTIES TIMEOUT 900 ENVIRONMENT KERF_BINARIES=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
else()
    message(STATUS "Leaving out the differential test, since KERF_TEST_PYTHON is not set")
endif()

# Only the fuzzers' own build, and the plain one, spend time on them.
if(KERF_FUZZ OR NOT KERF_SANITIZE)
    add_subdirectory(fuzz)
endif()
