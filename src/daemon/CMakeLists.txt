# src/layers.txt says which of these folders may use which.
berth_part(daemon
           loop/log.c loop/loop.c loop/peer.c loop/task.c
           jobs/batch.c jobs/best.c jobs/bulk.c jobs/changes.c jobs/dependencies.c
           jobs/dependents.c jobs/earlier.c
           jobs/followers.c jobs/job.c jobs/jobs.c jobs/paths.c jobs/queue.c jobs/revision.c
           jobs/score.c jobs/search.c jobs/trial_hash.c jobs/values.c
           monitor/monitor.c monitor/other_daemons.c
           keepers/keepers.c
           cluster/cluster.c cluster/delegation.c cluster/offers.c cluster/relay.c
           cluster/supervision.c
           attempts/accounts.c attempts/attempt.c attempts/contexts.c attempts/durations.c
           attempts/elastic.c attempts/ending.c attempts/foreground.c attempts/host.c
           attempts/launch.c attempts/machine_view.c attempts/messages.c attempts/progress.c
           attempts/course.c attempts/recovery.c
           dispatch/dispatcher.c dispatch/events.c dispatch/growth.c dispatch/learning.c
           dispatch/placement.c dispatch/pruning.c dispatch/sampling.c dispatch/slurm.c
           dispatch/finished.c dispatch/slurm_query.c dispatch/slurm_steps.c dispatch/speeds.c
           dispatch/hooks.c dispatch/summary.c
           views/forecast.c views/gpus.c views/jobs.c views/why.c views/why_cluster.c
           requests/actions.c requests/after_each.c requests/changes.c requests/client.c
           requests/control.c requests/queries.c
           requests/for_head.c requests/metric_options.c requests/search_options.c
           requests/edit.c requests/gpu_options.c requests/names.c requests/pause.c
           requests/continuation.c requests/server.c requests/submit.c requests/watch.c
           daemon.c
           USES keeper machine sched space store)
target_link_libraries(berth_daemon PUBLIC dep::ev_static)
berth_helper(berthd main.c standby.c USES berth_daemon)
