# What a plugin links: the engine's headers alone. Its code comes from the program that loads the plugin.
find_package(fmt REQUIRED)
add_library(kerf_plugin INTERFACE)
target_include_directories(kerf_plugin INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/kerf>)
target_compile_features(kerf_plugin INTERFACE cxx_std_20)
target_link_libraries(kerf_plugin INTERFACE fmt::fmt)

# Links the whole engine into PROGRAM, and shows plugins the names in its namespace.
function(kerf_accept_plugins PROGRAM)
    if(NOT KERF_STATIC)
        set_target_properties(${PROGRAM} PROPERTIES LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,kerf_engine")
        target_link_options(${PROGRAM} PRIVATE LINKER:--export-dynamic-symbol=_Z*4kerf*)
    endif()
endfunction()
