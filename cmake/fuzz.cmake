# The fuzzer needs clang. Other builds only list its source, for the linter.
if(JITSIGHT_FUZZ)
  target_compile_options(jitsight_core PUBLIC -fsanitize=fuzzer-no-link)
  add_executable(fuzz_parsers tests/fuzz/fuzz_parsers.c)
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzz_parsers OBJECT EXCLUDE_FROM_ALL tests/fuzz/fuzz_parsers.c)
endif()
target_link_libraries(fuzz_parsers PRIVATE jitsight_core)
