find_package(Qt6 REQUIRED COMPONENTS Widgets Svg PrintSupport)
find_package(QCustomPlotQt6 REQUIRED)

kerf_sources(sources .)
add_library(kerf_widgets STATIC ${sources})
set_target_properties(kerf_widgets PROPERTIES AUTOMOC ON)
target_link_libraries(kerf_widgets PUBLIC kerf_engine Qt6::Widgets Qt6::Svg QCustomPlotQt6::QCustomPlotQt6)
target_compile_definitions(kerf_widgets PUBLIC QT_NO_KEYWORDS)
target_precompile_headers(kerf_widgets PRIVATE ${KERF_STD_HEADERS} <QtWidgets>)

kerf_optimize(-O2 canvas/*paint*.cpp)

set(folder ${PROJECT_SOURCE_DIR}/resources)
file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/icons/* ${folder}/themes/* ${folder}/samples/*)
qt_add_resources(kerf_widgets kerf_resources PREFIX / BASE ${folder} FILES ${files})
