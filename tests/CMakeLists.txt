add_subdirectory(programs)
add_subdirectory(unit)
add_subdirectory(fuzz)
