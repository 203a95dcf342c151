#include "model/limits.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/request.h"

#define LONGEST_NAME (4 * KIB)
#define LONGEST_VARIABLE (128 * KIB - 1) /* Linux passes no longer one to a program. */

static const struct {
    const char *option;
    size_t longest;
    const char *cure;
} lengths[] = {
    {"name", LONGEST_NAME, "shorten it"},
    {"step", LONGEST_NAME, "give the name of a metric"},
    {"stop-early", LONGEST_NAME, "give the name of a metric"},
    {"optimize", LONGEST_NAME, "give the name of a metric"},
    {"rank-by", LONGEST_NAME, "give the name of a metric"},
    {"metrics-from", LONGEST_NAME, "give one path each time"},
    {"env", LONGEST_VARIABLE, "put the value in a file"},
};

static const struct {
    const char *option;
    size_t most;
    const char *items, *cure;
    bool is_list; /* One value may hold many items. */
} counts[] = {
    {"after", 100000, "ids", "a batch's id stands for all its jobs", true},
    {"after-any", 100000, "ids", "a batch's id stands for all its jobs", true},
    {"learn-from", 10000, "ids", "a sweep's id stands for all its trials", true},
    {"mean-over", 1000, "names", "name each parameter once", true},
    {"env", 10000, "variables", "the job inherits those that you export"},
    {"metrics-from", 100, "paths", "give a folder that holds them"},
};

static size_t count_items(const char *list)
{
    size_t count = 0;
    for (; *(list += strspn(list, ", ")); list += strcspn(list, ", "))
        count++;
    return count;
}

static int check_length(const char *option, struct error *err)
{
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        const char *value = option_value(option, lengths[i].option);
        if (value && strlen(value) > lengths[i].longest)
            return refuse(err, "--%s takes up to %zu bytes, and was given %zu; %s",
                          lengths[i].option, lengths[i].longest, strlen(value), lengths[i].cure);
    }
    return 0;
}

int options_check_limits(const json_t *options, struct error *err)
{
    size_t given[LENGTH(counts)] = {0}, n;
    json_t *option;
    json_array_foreach (options, n, option) {
        if (check_length(text_of(option), err) < 0)
            return -1;
        for (size_t i = 0; i < LENGTH(counts); i++) {
            const char *value = option_value(text_of(option), counts[i].option);
            if (value && (given[i] += counts[i].is_list ? count_items(value) : 1) > counts[i].most)
                return refuse(err, "--%s takes up to %zu %s; %s", counts[i].option, counts[i].most,
                              counts[i].items, counts[i].cure);
        }
    }
    return 0;
}
