# The jitsight program. Its list of commands is that of the files src/cli/command_NAME.c.
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
set(command_list "")
foreach(source ${cli_sources})
  if(source MATCHES "/command_([a-z]+)\\.c$")
    string(APPEND command_list "COMMAND(${CMAKE_MATCH_1})\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT generated/commands.inc CONTENT "${command_list}")

list(FILTER cli_sources EXCLUDE REGEX "/main\\.c$")
add_library(jitsight_commands STATIC ${cli_sources})
target_include_directories(jitsight_commands PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(jitsight_commands PUBLIC jitsight_core)

add_executable(jitsight src/cli/main.c)
target_link_libraries(jitsight jitsight_commands)
install(TARGETS jitsight)
