/*
 * What a relay tells the head of a sweep on many machines, a message a line. A line that begins
 * with > is a user's request instead. A # stands for the sweep's id, a % for the key of the latest
 * probe, and an @ for the token of the latest order. Whatever comes, the sweep must add up.
 */
#include "fuzz.h"

#include "daemon.h"

enum { TRIALS = 3 };

static const char submission[] =
    "{\"op\": \"submit-to-cluster\", \"kind\": \"sweep\", \"code\": {},"
    " \"options\": [\"retries=1\", \"stop-early=loss:min\"],"
    " \"trials\": {\"format\": 1, \"command\": [\"x\"],"
    "  \"axes\": [{\"names\": [\"n\"], \"formula\": \"range:3\"}]},"
    " \"cluster\": {\"address\": \"none\", \"tls\": {}, \"python\": \"none\", \"env\": [],"
    "  \"timeout\": 1e6}}";

/* What the daemon's plans have said. */
struct heard {
    char *probe, *token;
    json_t *forgotten; /* A report's "jobs", which says of every token that it is unknown. */
};

static void keep(char **kept, char *text)
{
    free(*kept);
    *kept = text;
}

static const json_t *last_of(const json_t *array)
{
    return json_array_get(array, json_array_size(array) - 1);
}

static void read_plans(struct heard *heard)
{
    daemon_settle();
    for (json_t *plan; (plan = channel_receive(daemon_relay(), 0, NULL)); json_decref(plan)) {
        const json_t *probe = last_of(get(plan, "probes")), *order;
        if (probe)
            keep(&heard->probe, json_to_text(get(probe, "batch")));
        size_t i;
        json_array_foreach (get(plan, "orders"), i, order) {
            keep(&heard->token, xstrdup(get_text(order, "token")));
            put(heard->forgotten, heard->token, json_object());
        }
    }
}

/* There are only the machines "a" and "b", as the daemon remembers each for a long time. */
static void send_line(const char *line, const struct heard *heard)
{
    char *keyed = fuzz_replace(line, '%', heard->probe);
    char *text = fuzz_replace(keyed, '@', heard->token);
    json_t *message = json_read(text, strlen(text), NULL);
    if (message) {
        put_text(message, "machine", streq(get_text(message, "machine"), "b") ? "b" : "a");
        require(channel_send(daemon_relay(), message) == 0);
    }
    free(text);
    free(keyed);
}

static void check_sweep(const char *id)
{
    json_t *reply = daemon_ask(json_pack("{ssss}", "op", "jobs", "id", id)), *job;
    size_t i;
    require(get(reply, "error") || json_array_size(get(reply, "page")) == TRIALS);
    json_array_foreach (get(reply, "page"), i, job) {
        const json_t *history = get(job, "history");
        if (streq(get_text(job, "state"), "running"))
            require(json_array_size(history) > 0);
        if (streq(get_text(job, "state"), "done"))
            require(streq(get_text(last_of(history), "outcome"), "done"));
    }
    json_decref(reply);
    json_decref(daemon_ask(json_pack("{ssss}", "op", "why", "id", id)));
}

/* Each machine leaves, and has none of its jobs. Those of the first may have gone to the second. */
static void dismiss_machines(struct heard *heard)
{
    for (const char *machine = "ab"; *machine; machine++) {
        json_t *report =
            json_pack("{ssss#sO}", "op", "report", "machine", machine, 1, "jobs", heard->forgotten);
        require(channel_send(daemon_relay(), report) == 0);
        read_plans(heard);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct strings lines = fuzz_lines(data, size);
    struct heard heard = {xstrdup("0"), xstrdup(""), json_object()};
    daemon_tell(submission);
    require(daemon_relay());
    char *id = daemon_fill_in("#");
    for (size_t i = 0; i < lines.count; i++) {
        if (*lines.items[i] != '>')
            send_line(lines.items[i], &heard);
        else if (!strstr(lines.items[i], "submit")) /* That could start a second relay. */
            daemon_tell(lines.items[i] + 1);
        read_plans(&heard);
    }
    check_sweep(id);
    dismiss_machines(&heard);
    daemon_tidy();
    free(id);
    free(heard.probe);
    free(heard.token);
    json_decref(heard.forgotten);
    strings_free(&lines);
    return 0;
}
