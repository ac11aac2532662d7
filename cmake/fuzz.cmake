# The fuzzer needs clang. Other builds only list its source, for the linter.
file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.c)
if(JITSIGHT_FUZZ)
  target_compile_options(src_settings INTERFACE -fsanitize=fuzzer-no-link)
  add_executable(fuzz_parsers ${fuzz_sources} lib/preload/dump_records.c
                 lib/preload/environment.c src/runtime/v8/switch.c src/runtime/beam/switch.c)
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzz_parsers OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
endif()
target_link_libraries(fuzz_parsers PRIVATE src_all)
