berth_part(model attempt.c batch.c claim.c cluster.c curves.c devices.c edit.c gpu.c home.c job.c
           launch.c lease.c limits.c request.c scope.c slurm.c state.c USES base)
