berth_part(model devices.c gpu.c home.c job.c request.c scope.c USES base)
