berth_part(base alloc.c buffer.c cgroup.c channel.c clock.c cpuset.c error.c files.c json.c
           json_parser.c map.c moment.c process.c record.c strings.c text.c units.c)
target_link_libraries(berth_base PUBLIC m ${CMAKE_DL_LIBS})
