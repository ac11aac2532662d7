cmake_minimum_required(VERSION 3.21)
project(jitsight VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "A sampling profiler for programs that generate code as they run")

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

# All of src but the command line. Libraries that run inside a profiled process do not link it.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/cli/[^/]*$")
add_library(jitsight_core STATIC ${core_sources})
target_include_directories(jitsight_core PUBLIC src include)
target_compile_definitions(jitsight_core PUBLIC _FILE_OFFSET_BITS=64
                           JITSIGHT_VERSION="${PROJECT_VERSION}")
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  # With a 32-bit time_t, `stat` fails on a file that is dated after 2038.
  target_compile_definitions(jitsight_core PUBLIC _TIME_BITS=64)
endif()
pkg_check_modules(CORE REQUIRED IMPORTED_TARGET
                  libelf libdw liblzma libzstd zlib libcjson libdeflate)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
target_link_libraries(jitsight_core PUBLIC PkgConfig::CORE ${IBERTY_LIBRARY} ${ZYDIS_LIBRARY}
                      Threads::Threads ${CMAKE_DL_LIBS} m)
# Only its header: src/binary/disasm/arm.c loads the library when it is needed.
find_path(CAPSTONE_INCLUDE_DIR capstone/capstone.h REQUIRED)
target_include_directories(jitsight_core PRIVATE ${CAPSTONE_INCLUDE_DIR})
if(JITSIGHT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(jitsight_core PUBLIC -O1 -fno-omit-frame-pointer ${sanitizers})
  target_link_options(jitsight_core PUBLIC ${sanitizers})
endif()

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
