# The manual, the completions, CMake's files for the libraries, and the packages of it all.
include(CMakePackageConfigHelpers)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/jitsight)
configure_package_config_file(packaging/jitsight-config.cmake.in jitsight-config.cmake
                              INSTALL_DESTINATION ${config_folder} NO_SET_AND_CHECK_MACRO
                              PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(jitsight-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/jitsight-config.cmake
        ${PROJECT_BINARY_DIR}/jitsight-config-version.cmake DESTINATION ${config_folder})
install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(FILES packaging/jitsight.service DESTINATION lib/systemd/system)

# A program of the build writes these, which a cross build cannot run.
if(NOT CMAKE_CROSSCOMPILING AND NOT JITSIGHT_SANITIZE)
  add_executable(describe tools/describe.c tools/describe_completions.c tools/describe_pages.c)
  target_link_libraries(describe src_cli)
  set(described ${PROJECT_BINARY_DIR}/described)
  add_custom_command(OUTPUT ${described}/commands.md DEPENDS describe
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${described}/man1
                     COMMAND describe ${described})
  add_custom_target(descriptions ALL DEPENDS ${described}/commands.md)
  install(DIRECTORY ${described}/man1 TYPE MAN)
  install(FILES ${described}/jitsight.bash RENAME jitsight
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${described}/_jitsight DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
  install(FILES ${described}/jitsight.fish
          DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME jitsight-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The jitsight maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sampling profiler for Node, Java, Python, Ruby, PHP and .NET")
set(CPACK_PACKAGE_DESCRIPTION
    "Names every sample's function, tier, line and instruction in Node, .NET,
the JVM, Python and other runtimes, and reads perf's files.")
set(CPACK_STRIP_FILES ON)
set(CPACK_JITSIGHT_STRIP ${CMAKE_STRIP})
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/finish.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
# These are opened only when needed, so no tool can see that they are.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcapstone4, libcurl4, libdebuginfod1")
include(CPack)
