# Lets the tests compare call chains with perf's, address by address.
add_executable(chain_probe tests/programs/chain_probe.c)
target_link_libraries(chain_probe jitsight_core)
