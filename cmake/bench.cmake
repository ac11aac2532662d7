# The programs of `make bench`: the baseline, a writer of large Windows traces, the library's cost.
foreach(name walk_records make_trace)
  add_executable(${name} bench/${name}.c)
  target_link_libraries(${name} src_all)
endforeach()

add_executable(library_cost bench/library_cost.c)
target_link_libraries(library_cost jitsight_jit_shared)
