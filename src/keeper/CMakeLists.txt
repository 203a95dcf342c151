berth_part(keeper accelerate.c environment.c execution.c files.c keeper.c memory.c output.c spawn.c
           termination.c tree.c
           USES model ledger metrics)
berth_helper(berth-keeper main.c USES berth_keeper)
berth_helper(berth-hook hook.c USES berth_keeper)
