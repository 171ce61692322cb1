find_package(Protobuf REQUIRED)

# protoc runs from the project's root, so that schemas and their headers are both included as "proto/NAME".
file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_library(kerf_proto STATIC)
foreach(schema ${schemas})
    string(REGEX REPLACE "proto$" "pb" stem ${generated}/${schema})
    add_custom_command(OUTPUT ${stem}.cc ${stem}.h COMMAND protobuf::protoc --cpp_out ${generated} ${schema}
                       DEPENDS ${PROJECT_SOURCE_DIR}/${schema} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
    target_sources(kerf_proto PRIVATE ${stem}.cc ${stem}.h)
endforeach()
target_include_directories(kerf_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_compile_options(kerf_proto PRIVATE -w)
# Without it, protobuf logs an error for each name that is not UTF-8, which nets may have.
target_compile_definitions(kerf_proto PRIVATE NDEBUG)
target_link_libraries(kerf_proto PUBLIC protobuf::libprotobuf)
