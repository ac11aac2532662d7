# Unpacks compressed debug sections, such as libc's, which nearly every profile needs.
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
target_link_libraries(jitsight_core PUBLIC PkgConfig::DEFLATE)
