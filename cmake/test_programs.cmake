# The programs that the end-to-end tests run. A probe prints what no command does: a chain's
# addresses, a marker's fields, what a module knows of an exact address.
foreach(name chain_probe marker_probe module_probe)
  add_executable(${name} tests/programs/${name}.c)
  target_link_libraries(${name} src_all)
endforeach()

add_executable(deny_calls tests/programs/deny_calls.c)

add_executable(toy_jit tests/programs/toy_jit.c)
target_compile_options(toy_jit PRIVATE -fno-omit-frame-pointer -fno-optimize-sibling-calls)
target_link_libraries(toy_jit jitsight_jit_static)
