cmake_minimum_required(VERSION 3.21)
project(jitsight VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "A sampling profiler for programs that generate code as they run")

option(JITSIGHT_SANITIZE "Build the program with ASan and UBSan" OFF)
option(JITSIGHT_FUZZ "Build the fuzzer; needs clang and JITSIGHT_SANITIZE" OFF)
option(JITSIGHT_WERROR "Treat compiler warnings as errors" ON)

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
pkg_check_modules(CORE REQUIRED IMPORTED_TARGET libelf libdw liblzma libzstd zlib libcjson)
find_library(IBERTY_LIBRARY iberty REQUIRED)
target_link_libraries(jitsight_core PUBLIC PkgConfig::CORE ${IBERTY_LIBRARY} Threads::Threads
                      ${CMAKE_DL_LIBS} m)
if(JITSIGHT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(jitsight_core PUBLIC -O1 -fno-omit-frame-pointer ${sanitizers})
  target_link_options(jitsight_core PUBLIC ${sanitizers})
endif()

# One file for each further part: libraries, tests, benchmarks.
file(GLOB parts CONFIGURE_DEPENDS cmake/*.cmake)
foreach(part ${parts})
  include(${part})
endforeach()
