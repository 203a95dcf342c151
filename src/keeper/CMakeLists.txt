berth_part(keeper attempt.c environment.c keeper.c memory.c output.c post.c spawn.c tree.c
           USES model ledger sweep)
berth_helper(berth-keeper main.c USES berth_keeper)
