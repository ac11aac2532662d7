# What is preloaded for `record -e alloc` and `-e lock`. It holds the timer and all of lib/preload too.
file(GLOB hook_sources CONFIGURE_DEPENDS lib/hooks/*.c)
file(GLOB launch_hook_sources CONFIGURE_DEPENDS lib/hooks/libc/*.c lib/timer/*.c
     src/runtime/*/hooks/*.c)
set(jvmti_hook_sources agent.c heap.c locks.c)
list(TRANSFORM jvmti_hook_sources PREPEND ${PROJECT_SOURCE_DIR}/src/runtime/hotspot/hooks/)
list(REMOVE_ITEM launch_hook_sources ${jvmti_hook_sources})
add_preloaded_library(jitsight-hooks ${hook_sources} ${launch_hook_sources})
target_compile_definitions(jitsight-hooks PRIVATE WITH_TIMER WITH_HOOKS)
set(hook_libraries jitsight-hooks)

if(JDK_INCLUDE_DIR)
  target_compile_definitions(jitsight-hooks PRIVATE WITH_JVMTI)
  # The JVM's part alone, for one that runs already.
  add_library(jitsight-hooks-agent MODULE ${hook_sources} lib/agent/vm_structs.c lib/timer/capture.c
              lib/timer/greeting.c lib/timer/mailbox.c lib/timer/registers.c)
  set_target_properties(jitsight-hooks-agent PROPERTIES C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/jitsight)
  target_include_directories(jitsight-hooks-agent PRIVATE lib)
  target_link_options(jitsight-hooks-agent PRIVATE -Wl,-z,defs,-z,nodelete,--as-needed)
  install(TARGETS jitsight-hooks-agent LIBRARY DESTINATION lib/jitsight)
  list(APPEND hook_libraries jitsight-hooks-agent)
endif()

foreach(library ${hook_libraries})
  if(JDK_INCLUDE_DIR)
    target_sources(${library} PRIVATE ${jvmti_hook_sources} lib/agent/java_names.c)
    target_include_directories(${library} SYSTEM PRIVATE ${JDK_INCLUDE_DIR} ${JDK_INCLUDE_DIR}/linux)
  endif()
  # Most calls only pass through, by tail calls, and each sample is unwound from inside.
  target_compile_options(${library} PRIVATE -O2 -fasynchronous-unwind-tables -fno-builtin-malloc
                         -fno-builtin-calloc)
  target_link_libraries(${library} PRIVATE Threads::Threads rt m ${CMAKE_DL_LIBS})
endforeach()
