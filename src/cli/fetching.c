#include "cli/fetching.h"

#include "cli/output.h"

struct receiver receiver_for(const struct invocation *invocation)
{
    return (struct receiver){.dest = invocation->arguments.items[1]};
}

int finish_fetch(const struct invocation *invocation, struct receiver *receiver, int code,
                 struct error *err)
{
    json_t *answer = code == 0 ? receiver_conclude(receiver, err) : NULL;
    for (size_t i = 0; i < receiver->notices.count; i++)
        say("%s", receiver->notices.items[i]);
    /* If it comes to a conclusion, that names the first problem. */
    for (size_t i = code == 0 && receiver->ended; i < receiver->problems.count; i++)
        say("%s", receiver->problems.items[i]);
    if (answer && has_flag(invocation, "json"))
        print_json(answer);
    else if (answer)
        print_line("%s", receiver->folder);
    else if (code == 0)
        code = -1;
    json_decref(answer);
    receiver_free(receiver);
    return code;
}
