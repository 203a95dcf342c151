berth_part(daemon accounts.c allocation.c batch.c contexts.c control.c dispatch.c growth.c job.c keepers.c
           learning.c log.c monitor.c neighbours.c orders.c peer.c pruning.c queue.c recover.c run.c
           server.c submit.c turn.c views.c watch.c why.c
           USES keeper machine sched store)
target_link_libraries(berth_daemon PUBLIC dep::ev_static)
berth_helper(berthd main.c USES berth_daemon)
