add_subdirectory(programs)
add_subdirectory(wrappers)
add_subdirectory(unit)
add_subdirectory(fuzz)
