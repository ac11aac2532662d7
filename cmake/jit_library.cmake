# The library for people who write their own JIT. It runs inside other programs, so is not sanitized.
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

install_library(jit)

# Its unit test compiles the sources again, so that the sanitizers cover them.
function(add_library_to_its_test)
  if(TARGET test_jit_library)
    target_sources(test_jit_library PRIVATE ${jit_sources})
  endif()
endfunction()
cmake_language(DEFER CALL add_library_to_its_test)
