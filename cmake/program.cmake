# The jitsight program. Its list of commands is that of the files src/cli/command_NAME.c.
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
set(command_list "")
foreach(source ${cli_sources})
  if(source MATCHES "/command_([a-z]+)\\.c$")
    string(APPEND command_list "COMMAND(${CMAKE_MATCH_1})\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT generated/commands.inc CONTENT "${command_list}")

add_executable(jitsight src/cli/main.c)
target_link_libraries(jitsight src_cli)
install(TARGETS jitsight)
