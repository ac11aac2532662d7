# The viewer's page, which src/output/viewer/viewer.c embeds.
file(GLOB viewer_sources CONFIGURE_DEPENDS viewer/*)
set(viewer_page ${PROJECT_BINARY_DIR}/embedded/viewer.html)
add_custom_command(OUTPUT ${viewer_page} DEPENDS ${viewer_sources} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -D OUTPUT=${viewer_page}
                           -P ${PROJECT_SOURCE_DIR}/viewer/bundle.cmake)
set_source_files_properties(src/output/viewer/viewer.c PROPERTIES OBJECT_DEPENDS ${viewer_page}
                            COMPILE_DEFINITIONS VIEWER_PAGE="${viewer_page}")
