# The unwinder reads x86 instructions where no table describes them.
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
target_link_libraries(jitsight_core PUBLIC ${ZYDIS_LIBRARY})
