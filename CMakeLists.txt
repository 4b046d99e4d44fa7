cmake_minimum_required(VERSION 3.22)
project(postern VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "HTTP sidecar that delivers calls to APIs under a policy")

option(POSTERN_TESTS "Build the unit tests" OFF)
option(POSTERN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(POSTERN_WERROR "Treat compiler warnings as errors" ${POSTERN_TESTS})

if(NOT CMAKE_BUILD_TYPE)
    if(POSTERN_SANITIZE)
        set(CMAKE_BUILD_TYPE Debug CACHE STRING "" FORCE)
    else()
        set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
    endif()
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_program(CMAKE_C_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_C_COMPILER_LAUNCHER)
    unset(CMAKE_C_COMPILER_LAUNCHER CACHE)
endif()
include(cmake/flags.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
                  libmicrohttpd libuv libcurl libnghttp2 openssl>=3 libcjson sqlite3>=3.37 libxxhash>=0.8 zlib)
# Only its header: the library is loaded when a store needs it.
pkg_check_modules(LIBPQ REQUIRED libpq>=14)
find_path(UTHASH_FOLDER uthash.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} policy/*.c certs/*.c proxy/*.c)
set(unit_tests ${sources})
list(FILTER unit_tests INCLUDE REGEX "/tests/test_[^/]*$")
list(FILTER sources EXCLUDE REGEX "/tests/|^proxy/cli/main.c$")

# Everything but main(), so that tests and fuzz targets link the code that ships.
add_library(postern_core STATIC ${sources})
target_include_directories(postern_core PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
target_include_directories(postern_core SYSTEM PRIVATE ${LIBPQ_INCLUDE_DIRS})
target_compile_definitions(postern_core PUBLIC _GNU_SOURCE POSTERN_VERSION="${PROJECT_VERSION}")
target_link_libraries(postern_core PUBLIC PkgConfig::LIBRARIES Threads::Threads m)

add_executable(postern proxy/cli/main.c)
target_link_libraries(postern PRIVATE postern_core)

if(POSTERN_TESTS)
    enable_testing()
    pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
    foreach(source ${unit_tests})
        cmake_path(GET source STEM name)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE postern_core PkgConfig::CMOCKA)
        add_test(NAME ${name} COMMAND ${name})
    endforeach()
endif()

# A folder that needs more than its C files compiled (generated files, test programs, packages) says so here.
file(GLOB_RECURSE extras CONFIGURE_DEPENDS
     policy/*.cmake certs/*.cmake proxy/*.cmake integration/fuzz/*.cmake integration/programs/*.cmake packaging/*.cmake)
foreach(extra ${extras})
    include(${extra})
endforeach()
