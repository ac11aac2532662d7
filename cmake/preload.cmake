# The library that switches runtimes on, and a copy of every helper library inside the program.
function(add_preloaded_library name)
  file(GLOB preload_sources CONFIGURE_DEPENDS lib/preload/*.c src/runtime/*/switch.c)
  add_library(${name} MODULE ${preload_sources} lib/agent/vm_structs.c ${ARGN})
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/jitsight)
  target_include_directories(${name} PRIVATE lib src)
  # It defines functions that fortified headers make inline, and callers do pass them NULL.
  target_compile_options(${name} PRIVATE -U_FORTIFY_SOURCE -fno-delete-null-pointer-checks)
  target_link_options(${name} PRIVATE -Wl,-z,defs,-z,now,--as-needed)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  install(TARGETS ${name} LIBRARY DESTINATION lib/jitsight)
endfunction()
add_preloaded_library(jitsight-preload)

target_sources(src_os PRIVATE lib/preload/program.c)

# A helper library is any that is built into lib/jitsight.
function(embed_helper_libraries)
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(folder ${target} LIBRARY_OUTPUT_DIRECTORY)
    if(folder MATCHES "lib/jitsight$")
      string(MAKE_C_IDENTIFIER ${target} name)
      set(copy ${PROJECT_BINARY_DIR}/embedded/${name}.so)
      add_custom_command(OUTPUT ${copy} DEPENDS ${target} VERBATIM
                         COMMAND ${CMAKE_STRIP} --strip-debug -o ${copy} $<TARGET_FILE:${target}>)
      list(APPEND copies ${copy})
      string(APPEND definitions "EMBED_FILE(${name}, \"${copy}\");\n")
      string(APPEND rows "    {\"$<TARGET_FILE_NAME:${target}>\", ${name}_start, ${name}_end},\n")
    endif()
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/embedded/helper_libraries.c)
  file(GENERATE OUTPUT ${source} CONTENT "#include \"os/helper_library_embedded.h\"
${definitions}const struct embedded_library embedded_libraries[] = {\n${rows}    {0},\n};\n")
  target_sources(src_os PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${copies}")
endfunction()
cmake_language(DEFER CALL embed_helper_libraries)
