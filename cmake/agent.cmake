# The JVM's reader spells names as the agent does.
target_sources(src_format PRIVATE lib/agent/java_names.c)

# The JVMTI agent. It needs only a JDK's headers, and is the same for every JVM.
find_program(JAVAC javac)
if(JAVAC)
  file(REAL_PATH ${JAVAC} javac_path)
  get_filename_component(jdk_bin ${javac_path} DIRECTORY)
endif()
find_path(JDK_INCLUDE_DIR jvmticmlr.h NO_CMAKE_FIND_ROOT_PATH
          HINTS $ENV{JAVA_HOME}/include ${jdk_bin}/../include /usr/lib/jvm/default-java/include)
if(NOT JDK_INCLUDE_DIR)
  message(WARNING "No JDK was found, so the Java agent is not built. Set JAVA_HOME to build it.")
  return()
endif()

add_library(jitsight-agent MODULE lib/agent/agent.c lib/agent/hotspot.c lib/agent/java_method.c
            lib/agent/java_names.c lib/agent/source_table.c lib/agent/vm_structs.c)
set_target_properties(jitsight-agent PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY lib/jitsight)
target_include_directories(jitsight-agent SYSTEM PRIVATE ${JDK_INCLUDE_DIR}
                           ${JDK_INCLUDE_DIR}/linux)
target_link_libraries(jitsight-agent PRIVATE jitsight_jit_static ${CMAKE_DL_LIBS})
target_link_options(jitsight-agent PRIVATE -Wl,-z,nodelete,--no-undefined)
# Not the multiarch folder: the program looks for its helpers at one place relative to itself.
install(TARGETS jitsight-agent DESTINATION lib/jitsight)
