berth_part(sched bind.c choose.c elastic.c family.c fit.c lengths.c place.c spike.c USES model)
