# Prints markers with their fields for the tests, and writes large Windows traces for `make bench`.
add_executable(marker_probe tests/programs/marker_probe.c)
target_link_libraries(marker_probe jitsight_core)
add_executable(make_trace bench/make_trace.c)
target_link_libraries(make_trace jitsight_core)
