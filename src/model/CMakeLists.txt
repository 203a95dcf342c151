berth_part(model attempt.c claim.c devices.c gpu.c home.c job.c request.c scope.c state.c USES base)
