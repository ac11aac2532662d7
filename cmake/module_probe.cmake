# Lets the tests ask a module about exact addresses, which sampling cannot choose.
add_executable(module_probe tests/programs/module_probe.c)
target_link_libraries(module_probe jitsight_core)
