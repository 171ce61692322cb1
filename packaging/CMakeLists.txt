# What gets installed, as three components and three Debian packages: kerf, kerf-gui and libkerf-dev.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_custom_target(kerf_manuals ALL)
function(kerf_install_program PROGRAM COMPONENT)
    add_custom_command(OUTPUT ${PROGRAM}.1 ${PROGRAM}.bash DEPENDS ${PROGRAM}
                       COMMAND ${PROGRAM} --man-page > ${PROGRAM}.1
                       COMMAND ${PROGRAM} --completion > ${PROGRAM}.bash)
    target_sources(kerf_manuals PRIVATE ${PROGRAM}.1 ${PROGRAM}.bash)
    set(made ${CMAKE_CURRENT_BINARY_DIR}/${PROGRAM})
    install(TARGETS ${PROGRAM} COMPONENT ${COMPONENT})
    install(FILES ${made}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT ${COMPONENT})
    install(FILES ${made}.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ${PROGRAM}
            COMPONENT ${COMPONENT})
endfunction()

kerf_install_program(kerf cli)
install(FILES ../README.md ../CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kerf COMPONENT cli)
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kerf COMPONENT cli)

if(KERF_GUI)
    kerf_install_program(kerf-gui gui)
    install(FILES linux/kerf-gui.desktop DESTINATION ${CMAKE_INSTALL_DATADIR}/applications COMPONENT gui)
    install(FILES linux/kerf.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/mime/packages COMPONENT gui)
    install(FILES linux/kerf-gui.metainfo.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/metainfo COMPONENT gui)
    install(FILES ../resources/icons/kerf.svg DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps
            COMPONENT gui)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Kerf)
set_target_properties(kerf_engine PROPERTIES EXPORT_NAME engine)
set_target_properties(kerf_proto PROPERTIES EXPORT_NAME proto)
set_target_properties(kerf_plugin PROPERTIES EXPORT_NAME plugin)
install(TARGETS kerf_engine kerf_proto kerf_plugin EXPORT KerfTargets COMPONENT dev)
install(EXPORT KerfTargets NAMESPACE Kerf:: DESTINATION ${package} COMPONENT dev)
install(DIRECTORY ../engine DESTINATION include/kerf COMPONENT dev FILES_MATCHING PATTERN *.h)
write_basic_package_version_file(KerfConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES KerfConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/KerfConfigVersion.cmake DESTINATION ${package} COMPONENT dev)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Kerf maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_CLI_PACKAGE_NAME kerf)
set(CPACK_DEBIAN_CLI_DESCRIPTION "The command line: inspect, cut, optimize and profile Caffe2 and ONNX nets.")
set(CPACK_DEBIAN_CLI_PACKAGE_RECOMMENDS "graphviz")
set(CPACK_DEBIAN_CLI_PACKAGE_SUGGESTS "ocl-icd-libopencl1, libclblast1")

set(CPACK_DEBIAN_GUI_PACKAGE_NAME kerf-gui)
set(CPACK_DEBIAN_GUI_DESCRIPTION "The window: see a net with every shape, and tune its cut on the picture.")
set(CPACK_DEBIAN_GUI_PACKAGE_DEPENDS "kerf (= ${PROJECT_VERSION}), graphviz, qt6-qpa-plugins, fonts-inter")

set(CPACK_DEBIAN_DEV_PACKAGE_NAME libkerf-dev)
set(CPACK_DEBIAN_DEV_DESCRIPTION "The engine as a CMake package.")
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "libprotobuf-dev, libfmt-dev, nlohmann-json3-dev, libeigen3-dev, libdnnl-dev")
include(CPack)
