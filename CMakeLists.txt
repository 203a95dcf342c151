cmake_minimum_required(VERSION 3.18)
project(berth VERSION 0.1.0 LANGUAGES C)

option(BERTH_TESTS "Build the tests" OFF)
option(BERTH_WERROR "Treat warnings as errors" OFF)
set(BERTH_DATA ${PROJECT_SOURCE_DIR}/../shared/data CACHE PATH
    "Real topologies and a job trace; what needs them is skipped if they are absent")
set(BERTH_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE BERTH_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
# Fewer segments are fewer mappings at each start of `berth`, and of every guarded process.
add_link_options(-Wl,--gc-sections -Wl,--as-needed -Wl,-z,noseparate-code)
if(BERTH_WERROR)
  add_compile_options(-Werror)
endif()
include_directories(src include)

# The build tree has the layout of an installation, so programs find each other the same way in both.
set(BERTH_PRIVATE_DIR lib/berth)
set(BERTH_PRIVATE_OUTPUT ${CMAKE_BINARY_DIR}/${BERTH_PRIVATE_DIR})

include(cmake/Helpers.cmake)
berth_find_library(jansson jansson.h libjansson-dev)
berth_find_library(csv csv.h libcsv-dev)
berth_find_library(yaml yaml.h libyaml-dev)
berth_find_library(sqlite3 sqlite3.h libsqlite3-dev)
berth_find_library(ev ev.h libev-dev)
berth_find_library(hwloc hwloc.h libhwloc-dev)
berth_find_library(ncursesw curses.h libncurses-dev)
berth_find_library(tinfo curses.h libncurses-dev)
berth_find_library(utf8proc utf8proc.h libutf8proc-dev)
berth_find_library(pcre2-8 pcre2.h libpcre2-dev)
berth_find_library(civetweb civetweb.h libcivetweb-dev)
berth_find_library(protobuf-nanopb pb_decode.h libnanopb-dev nanopb)

if(BERTH_TESTS)
  enable_testing()
  berth_find_library(cmocka cmocka.h libcmocka-dev)
endif()

foreach(part base model sched sweep sweepfile search logfiles metrics ledger guard sim machine store
        keeper daemon client selftest cli)
  add_subdirectory(src/${part})
endforeach()
if(BERTH_TESTS)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
