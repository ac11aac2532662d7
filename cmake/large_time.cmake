# With a 32-bit time_t, `stat` fails on a file that is dated after 2038.
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  target_compile_definitions(jitsight_core PUBLIC _TIME_BITS=64)
endif()
