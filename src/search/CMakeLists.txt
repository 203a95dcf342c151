berth_part(search axis.c densities.c heap.c history.c parzen.c tpe.c USES base sweep)
berth_part(space space.c USES search)
