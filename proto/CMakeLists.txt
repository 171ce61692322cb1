find_package(Protobuf REQUIRED)

file(GLOB schemas CONFIGURE_DEPENDS *.proto)
add_library(kerf_proto STATIC ${schemas})
protobuf_generate(TARGET kerf_proto IMPORT_DIRS ${PROJECT_SOURCE_DIR} PROTOC_OUT_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
target_include_directories(kerf_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
target_compile_options(kerf_proto PRIVATE -w)
target_link_libraries(kerf_proto PUBLIC protobuf::libprotobuf)
