berth_part(sched active_lease.c bind.c capacity.c choose.c durations.c elastic.c fit.c
           outcome.c place.c size_model.c spike.c totals.c USES model)
