# The names of the target's system calls, for `trace`, as rows of {number, name}.
separate_arguments(compiler_flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
execute_process(COMMAND ${CMAKE_C_COMPILER} ${compiler_flags} -E -dM -include sys/syscall.h -x c -
                INPUT_FILE /dev/null OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "define SYS_[a-z0-9_]+" system_calls "${macros}")
list(SORT system_calls)
list(TRANSFORM system_calls REPLACE "define SYS_(.*)" "{SYS_\\1, \"\\1\"},\n")
string(JOIN "" system_call_rows ${system_calls})
file(CONFIGURE OUTPUT generated/system_calls.inc CONTENT "${system_call_rows}")
