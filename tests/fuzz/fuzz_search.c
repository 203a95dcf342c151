/* The parameters of a search, one a line. Whatever it proposes must lie in the space. */
#include "fuzz.h"

#include "search/space.h"

/* Enough to get past the random first trials. */
enum { PROPOSALS = 14 };

static void check_point(const struct space *space, const double *point)
{
    size_t count;
    const struct tpe_dimension *dimensions = space_dimensions(space, &count);
    for (size_t i = 0; i < count; i++)
        if (dimensions[i].choices)
            require(point[i] >= 0 && point[i] < dimensions[i].choices);
        else
            require(point[i] >= dimensions[i].low && point[i] <= dimensions[i].high);

    /* --learn-from must recognise the trial by its parameters. */
    double found[TPE_MAX_DIMENSIONS];
    json_t *values = space_values(space, point), *params = values_to_params(values);
    require(space_locate(space, params, found) != OUTSIDE_SPACE);
    json_decref(params);
    json_decref(values);
}

static void search(const struct trials *trials)
{
    size_t count;
    double point[TPE_MAX_DIMENSIONS];
    struct space *space = space_create(trials);
    const struct tpe_dimension *dimensions = space_dimensions(space, &count);
    struct tpe *tpe = tpe_create(dimensions, count);
    int64_t asked = 0;
    for (; asked < PROPOSALS && tpe_ask(tpe, 1, asked, point); asked++) {
        check_point(space, point);
        tpe_tell(tpe, asked, point, (struct tpe_result){TPE_DONE, asked % 5});
    }
    require(asked == MIN(PROPOSALS, trials_search_space(trials)));
    tpe_destroy(tpe);
    space_destroy(space);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (memchr(data, '@', size)) /* That would open whatever path the fuzzer made up. */
        return 0;
    struct strings params = fuzz_lines(data, size);
    struct sweep_options options = {.has_seed = true, .search = true};
    struct error err = {0};
    json_t *description =
        trials_describe_sweep(params.items, (char *[]){"train", NULL}, &options, &err);
    if (description) {
        struct trials *trials = trials_create(description, NULL);
        require(trials);
        search(trials);
        trials_destroy(trials);
    } else {
        require_refusal(&err);
    }
    json_decref(description);
    strings_free(&params);
    return 0;
}
