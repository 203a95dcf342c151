berth_part(sched active_lease.c bind.c capacity.c choose.c durations.c elastic.c fit.c forecast.c
           last_jobs.c outcome.c packing.c place.c preempt.c progress.c relief.c run_times.c sharing.c
           size_model.c speed_curve.c speed_fit.c speed_model.c spike.c statistics.c totals.c
           USES model)
