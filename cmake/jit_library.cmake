# The library for people who write their own JIT, its test program and its benchmark. None is
# sanitized: the library runs inside other programs.
set(jit_sources lib/jit/code.c lib/jit/marker.c lib/jit/marker_log.c lib/jit/session.c
                lib/jit/system_posix.c)
add_library(jitsight_jit_static STATIC ${jit_sources})
add_library(jitsight_jit_shared SHARED ${jit_sources})
foreach(target jitsight_jit_static jitsight_jit_shared)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME jitsight-jit C_VISIBILITY_PRESET hidden
                        POSITION_INDEPENDENT_CODE ON ARCHIVE_OUTPUT_DIRECTORY lib
                        LIBRARY_OUTPUT_DIRECTORY lib)
  target_include_directories(${target} PUBLIC include)
  target_compile_definitions(${target} PRIVATE _FILE_OFFSET_BITS=64)
  target_link_libraries(${target} PUBLIC Threads::Threads)
endforeach()
set_target_properties(jitsight_jit_shared PROPERTIES VERSION 1.0.0 SOVERSION 1)
target_compile_definitions(jitsight_jit_shared PRIVATE
                           "JITSIGHT_API=__attribute__((visibility(\"default\")))")
# Its state must outlive a dlclose, and lazy binding is not safe in a signal handler.
target_link_options(jitsight_jit_shared PRIVATE -Wl,-z,nodelete,-z,now,--no-undefined)

file(RELATIVE_PATH jit_include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(lib/jit/jitsight-jit.pc.in jitsight-jit.pc @ONLY)
install(TARGETS jitsight_jit_static jitsight_jit_shared)
install(FILES include/jitsight/jit.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/jitsight)
install(FILES ${PROJECT_BINARY_DIR}/jitsight-jit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

add_executable(toy_jit tests/programs/toy_jit.c)
target_compile_options(toy_jit PRIVATE -fno-omit-frame-pointer -fno-optimize-sibling-calls)
target_link_libraries(toy_jit jitsight_jit_static)

add_executable(library_cost bench/library_cost.c)
target_link_libraries(library_cost jitsight_jit_shared)

# Its unit test compiles the sources again, so that the sanitizers cover them.
function(add_library_to_its_test)
  if(TARGET test_jit_library)
    target_sources(test_jit_library PRIVATE ${jit_sources})
  endif()
endfunction()
cmake_language(DEFER CALL add_library_to_its_test)
