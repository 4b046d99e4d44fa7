# Each file in targets/ becomes the program fuzz_NAME. With POSTERN_FUZZ, which needs clang, libFuzzer drives it.
# Otherwise it is a unit test that replays its seeds, among which is every input that once found a fault.
option(POSTERN_FUZZ "Build the fuzz targets with libFuzzer" OFF)
if(NOT POSTERN_FUZZ AND NOT POSTERN_TESTS)
    return()
endif()

set(fuzz_folder ${CMAKE_CURRENT_LIST_DIR})
add_library(fuzz_support STATIC ${fuzz_folder}/entry.c ${fuzz_folder}/input.c ${fuzz_folder}/example.c
            ${fuzz_folder}/message.c)
if(POSTERN_FUZZ)
    # Only the parsers are instrumented. Whatever else they call comes from the library that ships.
    set(parsers ${sources})
    list(FILTER parsers INCLUDE REGEX "^policy/|^proxy/http/codec/|^proxy/runs/(packing|history).c$")
    target_sources(fuzz_support PRIVATE ${parsers})
    target_compile_definitions(fuzz_support PUBLIC __SANITIZE_ADDRESS__)
    target_compile_options(fuzz_support PUBLIC -O1 -gline-tables-only -fsanitize=fuzzer-no-link)
    target_link_options(fuzz_support PUBLIC -fsanitize=fuzzer)
else()
    target_sources(fuzz_support PRIVATE ${fuzz_folder}/replay.c)
endif()
target_link_libraries(fuzz_support PUBLIC postern_core)

add_custom_target(fuzzers)
file(GLOB fuzz_targets CONFIGURE_DEPENDS ${fuzz_folder}/targets/*.c)
foreach(source ${fuzz_targets})
    cmake_path(GET source STEM name)
    add_executable(fuzz_${name} ${source})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
    add_dependencies(fuzzers fuzz_${name})
    file(GLOB seeds CONFIGURE_DEPENDS ${fuzz_folder}/seeds/${name}/*)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${seeds})
endforeach()

if(NOT POSTERN_FUZZ)
    add_executable(show_reading ${fuzz_folder}/show_reading.c ${fuzz_folder}/message.c ${fuzz_folder}/input.c)
    target_link_libraries(show_reading PRIVATE postern_core)
endif()
