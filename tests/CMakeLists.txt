# unit/**/NAME_test.c is a cmocka program, unit/support/ is shared by them, tools/NAME.c is a
# program that Python tests drive, and preload/NAME.c is a library that they load into the server.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB SUPPORT CONFIGURE_DEPENDS unit/support/*.c)
add_library(test_support STATIC ${SUPPORT})
target_include_directories(test_support PUBLIC unit)
target_link_libraries(test_support PUBLIC tarn_core PkgConfig::CMOCKA)

file(GLOB_RECURSE UNIT_TESTS CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit
     unit/*_test.c)
foreach(path ${UNIT_TESTS})
    string(REGEX REPLACE "\\.c$" "" name ${path})
    string(REPLACE "/" "_" name ${name})
    add_executable(${name} unit/${path})
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

file(GLOB TOOLS CONFIGURE_DEPENDS tools/*.c)
foreach(path ${TOOLS})
    get_filename_component(name ${path} NAME_WE)
    add_executable(${name} ${path})
    target_link_libraries(${name} PRIVATE tarn_core)
endforeach()

file(GLOB PRELOADS CONFIGURE_DEPENDS preload/*.c)
foreach(path ${PRELOADS})
    get_filename_component(name ${path} NAME_WE)
    add_library(${name} MODULE ${path})
    target_compile_options(${name} PRIVATE -fno-sanitize=all)
    target_link_options(${name} PRIVATE -fno-sanitize=all)
    target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
