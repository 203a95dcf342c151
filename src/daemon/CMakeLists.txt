berth_helper(berthd accounts.c batch.c control.c dispatch.c growth.c job.c keepers.c learning.c main.c
             monitor.c orders.c peer.c pruning.c queue.c recover.c run.c server.c submit.c turn.c
             views.c watch.c why.c
             USES berth_keeper berth_machine berth_sched berth_store dep::ev_static)
