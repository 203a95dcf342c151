/* How results steer the search. */
#include "fixture.h"

enum { RATE, MOMENTUM, DEPTH, KIND, DIMENSIONS, TRIALS = 100, SEEDS = 10 };

static const struct tpe_dimension space[] = {{0, 1e-6, 1, 0, true}, {0, 0, 1}, {0, 1, 12, 1}, {4}};

struct run {
    double points[TRIALS][DIMENSIONS];
    double lowest; /* Of `bowl`, among the trials that are done. */
    int failures;
};

/* The best of 100 points at random is typically about 0.05. */
static double bowl(const double *point)
{
    return pow((log10(point[RATE]) + 2) / 6, 2) + pow(point[MOMENTUM] - 0.8, 2) +
           pow((point[DEPTH] - 4) / 11, 2) + 0.1 * (point[KIND] != 2);
}

typedef struct tpe_result objective(const double *point);

static struct run search(objective *try, uint64_t seed, int at_once)
{
    struct tpe *tpe = tpe_create(space, DIMENSIONS);
    struct run run = {.lowest = INFINITY};
    for (int index = 0; index < TRIALS; index++) {
        int ended = index - at_once;
        if (ended >= 0)
            tpe_tell(tpe, ended, run.points[ended], try(run.points[ended]));
        double *point = run.points[index];
        assert_true(tpe_ask(tpe, seed, index, point));
        tpe_tell(tpe, index, point, running);
        run.failures += try(point).status == TPE_FAILED;
        if (try(point).status == TPE_DONE)
            run.lowest = fmin(run.lowest, bowl(point));
    }
    tpe_destroy(tpe);
    return run;
}

static void assert_usually_below(objective *try, int at_once, double limit)
{
    int below = 0;
    for (int seed = 0; seed < SEEDS; seed++)
        below += search(try, seed, at_once).lowest < limit;
    assert_in_range(below, SEEDS * 8 / 10, SEEDS);
}

static struct tpe_result plain(const double *point)
{
    return done(bowl(point));
}

static void it_finds_the_bottom_of_a_bowl(void **state)
{
    assert_usually_below(plain, 1, 0.001);
    assert_usually_below(plain, 8, 0.001);
}

static struct tpe_result enormous(const double *point)
{
    return done((bowl(point) - 1) * DBL_MAX);
}

static void only_the_order_of_the_losses_matters(void **state)
{
    struct run small = search(plain, 1, 4), large = search(enormous, 1, 4);
    assert_memory_equal(small.points, large.points, sizeof small.points);
}

/* Random search would lose 66 of its 100 trials. */
static struct tpe_result diverging(const double *point)
{
    return point[RATE] > 0.02 || point[DEPTH] > 7 || point[KIND] == 0 ? failed : plain(point);
}

static void it_leaves_regions_that_fail(void **state)
{
    int failures = 0;
    for (int seed = 0; seed < SEEDS; seed++)
        failures += search(diverging, seed, 1).failures;
    assert_in_range(failures / SEEDS, 1, 25);
    assert_usually_below(diverging, 8, 0.005);
}

/* The early losses are the lowest of all, and point the wrong way. */
static struct tpe_result stopped_early(const double *point)
{
    double loss = bowl(point);
    return loss < 0.03 ? done(loss) : pruned(-loss, 1 / loss);
}

static void progress_ranks_before_loss(void **state)
{
    assert_usually_below(stopped_early, 8, 0.002);
}

static struct tpe_result rising(const double *point)
{
    return done(-point[MOMENTUM]);
}

static void it_reaches_a_bound(void **state)
{
    struct run run = search(rising, 1, 1);
    double highest = 0;
    for (int index = 0; index < TRIALS; index++)
        highest = fmax(highest, run.points[index][MOMENTUM]);
    assert_true(highest == 1);
}

static struct tpe_result always_failing(const double *point)
{
    return failed;
}

static struct tpe_result flat(const double *point)
{
    return done(DBL_MAX);
}

static void with_nothing_to_learn_it_keeps_exploring(void **state)
{
    objective *const objectives[] = {always_failing, flat};
    for (size_t i = 0; i < LENGTH(objectives); i++) {
        struct run run = search(objectives[i], 1, 1);
        int corners[4] = {0};
        for (int index = TRIALS / 2; index < TRIALS; index++)
            corners[2 * (run.points[index][RATE] < 1e-3) + (run.points[index][MOMENTUM] < 0.5)]++;
        for (size_t corner = 0; corner < LENGTH(corners); corner++)
            assert_in_range(corners[corner], 5, 20);
    }
}

static void tell_at_random(struct tpe *tpe, uint64_t key, uint64_t seed, enum tpe_status status)
{
    seed = random_bits(seed, key);
    double point[] = {pow(1e-6, random_fraction(seed, 0)), random_fraction(seed, 1),
                      1 + random_bits(seed, 2) % 12, random_bits(seed, 3) % 4};
    /* There are many ties, which the order of telling must not break. */
    tpe_tell(tpe, key, point, (struct tpe_result){status, round(20 * bowl(point)), key % 2});
}

static void assert_same_proposals(struct tpe *a, struct tpe *b)
{
    for (int index = 0; index < 20; index++) {
        double first[DIMENSIONS], second[DIMENSIONS];
        assert_true(tpe_ask(a, 5, index, first) && tpe_ask(b, 5, index, second));
        assert_memory_equal(first, second, sizeof first);
    }
}

static void only_the_last_word_on_each_known_trial_counts(void **state)
{
    static const int counts[] = {8, 60, 3000};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        struct tpe *direct = tpe_create(space, DIMENSIONS),
                   *winding = tpe_create(space, DIMENSIONS);
        for (int key = 0; key < counts[i]; key++) {
            if (key % 5 != TPE_UNKNOWN)
                tell_at_random(direct, key, 1, key % 5);
            tell_at_random(winding, random_shuffled(1, key, counts[i]), 2, key % 5);
        }
        for (int told = 0; told < counts[i]; told++) {
            uint64_t key = random_shuffled(2, told, counts[i]);
            tell_at_random(winding, key, 1, key % 5);
        }
        assert_same_proposals(direct, winding);
        tpe_destroy(direct);
        tpe_destroy(winding);
    }
}

static void an_old_winner_is_remembered(void **state)
{
    struct tpe *tpe = tpe_create(&space[MOMENTUM], 1);
    for (int key = 0; key < 5000; key++) {
        double point = key < 20 ? 0.9 + key * 1e-3 : random_fraction(1, key) / 2;
        tpe_tell(tpe, key, &point, done(key));
    }
    int near = 0;
    for (int index = 0; index < 20; index++) {
        double point;
        assert_true(tpe_ask(tpe, 1, index, &point));
        near += fabs(point - 0.9) < 0.05;
    }
    assert_in_range(near, 18, 20);
    tpe_destroy(tpe);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_the_bottom_of_a_bowl),
        cmocka_unit_test(only_the_order_of_the_losses_matters),
        cmocka_unit_test(it_leaves_regions_that_fail),
        cmocka_unit_test(progress_ranks_before_loss),
        cmocka_unit_test(it_reaches_a_bound),
        cmocka_unit_test(with_nothing_to_learn_it_keeps_exploring),
        cmocka_unit_test(only_the_last_word_on_each_known_trial_counts),
        cmocka_unit_test(an_old_winner_is_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
