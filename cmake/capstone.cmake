# Only its header is built against: src/binary/disassemble_arm.c loads the library when it is needed.
find_path(CAPSTONE_INCLUDE_DIR capstone/capstone.h REQUIRED)
target_include_directories(jitsight_core PRIVATE ${CAPSTONE_INCLUDE_DIR})
