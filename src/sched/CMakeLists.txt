berth_part(sched bind.c capacity.c choose.c durations.c elastic.c fit.c place.c size_model.c spike.c
           USES model)
