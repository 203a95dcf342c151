/*
 * Runs a small sweep through libberth, and prints its trials as JSON, best first.
 *
 *   cc sweep.c $(pkg-config --cflags --libs berth) -o sweep
 *   BERTH_SIMULATE=2x24G ./sweep
 */
#include <berth.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    const char *options[] = {"gpu-mem=4G", "name=example", NULL};
    const char *params[] = {"lr=0.3,0.1,0.2", NULL};
    const char *command[] = {"echo", "loss: {lr}", NULL};
    struct berth_error error;
    struct berth_id id;
    char *results = NULL;
    int outcome = -1;

    struct berth *client = berth_open(&error);
    if (client && berth_sweep(client, options, params, command, &id, &error) == 0 &&
        (outcome = berth_wait(client, id.text, -1, &error)) >= 0)
        results = berth_results(client, id.text, "loss", 0, &error);
    berth_close(client);

    if (!results) {
        fprintf(stderr, "sweep: %s\n", error.message);
        return EXIT_FAILURE;
    }
    puts(results);
    free(results);
    return outcome == BERTH_SUCCEEDED ? EXIT_SUCCESS : EXIT_FAILURE;
}
