cmake_minimum_required(VERSION 3.21)
project(jitsight VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "A sampling profiler for programs on a JIT or an interpreter")

option(JITSIGHT_SANITIZE "Build the program with ASan and UBSan" OFF)
option(JITSIGHT_FUZZ "Build the fuzzer; needs clang and JITSIGHT_SANITIZE" OFF)
# Another compiler has other warnings, which must not stop a user's build.
if("${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}" MATCHES "^(GNU 12|Clang 14)\\.")
  set(is_tested_compiler ON)
endif()
option(JITSIGHT_WERROR "Treat compiler warnings as errors" ${is_tested_compiler})

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers $<$<BOOL:${JITSIGHT_WERROR}>:-Werror>)

pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf libdw)
pkg_check_modules(LZMA REQUIRED IMPORTED_TARGET liblzma)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)
find_library(NANOPB_LIBRARY protobuf-nanopb REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
# Only its header: src/binary/disasm/arm.c loads the library when it is needed.
find_path(CAPSTONE_INCLUDE_DIR capstone/capstone.h REQUIRED)

# How all of src is compiled. Libraries that run inside a profiled process do not use it.
add_library(src_settings INTERFACE)
target_include_directories(src_settings INTERFACE src include lib ${PROJECT_BINARY_DIR}/generated
                           ${CAPSTONE_INCLUDE_DIR})
target_compile_definitions(src_settings INTERFACE _FILE_OFFSET_BITS=64
                           JITSIGHT_VERSION="${PROJECT_VERSION}")
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  # With a 32-bit time_t, `stat` fails on a file that is dated after 2038.
  target_compile_definitions(src_settings INTERFACE _TIME_BITS=64)
endif()
if(JITSIGHT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(src_settings INTERFACE -O1 -fno-omit-frame-pointer ${sanitizers})
  target_link_options(src_settings INTERFACE ${sanitizers})
endif()

# All of src, for tests and tools.
add_library(src_all INTERFACE)

# Makes the library src_NAME of the sources in src/NAME.
function(add_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/(main|runtime/[^/]+/(switch|hooks/[^/]+))\\.c$")
  add_library(src_${name} STATIC ${sources})
  # The sampler library is made of these too.
  set_target_properties(src_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON
                        C_VISIBILITY_PRESET hidden ARCHIVE_OUTPUT_DIRECTORY src)
  list(TRANSFORM folder_USES PREPEND src_)
  target_link_libraries(src_${name} PUBLIC src_settings ${folder_USES} ${folder_LINKS})
  target_link_libraries(src_all INTERFACE src_${name})
endfunction()
include(src/folders.cmake)

# Installs a public library, static and shared, with its header and its file for pkg-config.
function(install_library name)
  file(RELATIVE_PATH ${name}_include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR}
       ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(lib/${name}/jitsight-${name}.pc.in jitsight-${name}.pc @ONLY)
  install(TARGETS jitsight_${name}_static jitsight_${name}_shared)
  install(FILES include/jitsight/${name}.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/jitsight)
  install(FILES ${PROJECT_BINARY_DIR}/jitsight-${name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# One file for each further part: libraries, tests, benchmarks.
file(GLOB parts CONFIGURE_DEPENDS cmake/*.cmake)
foreach(part ${parts})
  include(${part})
endforeach()
