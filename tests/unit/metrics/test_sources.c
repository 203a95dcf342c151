/* Metrics from patterns and from log files, beside those that are printed. */
#include "fixture.h"

#include <math.h>

static struct metrics *read_by(const char *definition, const char *output)
{
    struct strings patterns = {(char *[]){(char *)definition, NULL}, 1};
    return read_with((struct metrics_options){.patterns = &patterns}, output, 1 << 20);
}

static void assert_problem(const struct metrics *metrics, const char *part)
{
    char *problem = metrics_problem(metrics);
    assert_non_null(problem);
    assert_contains(problem, part);
    free(problem);
}

static void patterns_read_their_group(void **state)
{
    static const char *const cases[][3] = {
        {"b=got (\\S+)", "got 1.5\ngot nan\n\033[1mgot\033[0m -2e1.", "{b:[1.5,null,-20.0]}"},
        {"b=(?|x(\\d)|y(\\d))", "x1\ny2\nz3", "{b:[1.0,2.0]}"},
        {"loss=end (\\d)", "loss: 1\nend 2", "{printed loss:[1.0],loss:[2.0]}"},
        {"b=got (\\d+\\.\\d+)", "got 1.5e-05\nnan got 2.0\ngot -inf", "{b:[1.5e-05,2.0,null]}"},
        {"b=got (\\d+)", "got 1\ngot nan", "{b:[1.0,null]}"},
        {"w=odd (\\d)", "WARNING odd 3", "{w:[3.0]}"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct metrics *metrics = read_by(cases[i][0], cases[i][1]);
        assert_json(all_values(metrics), cases[i][2]);
        assert_null(metrics_problem(metrics));
        metrics_destroy(metrics);
    }
    struct metrics *metrics = read_by("step=#(\\d+)", "#10 a=1\n#20 a=2");
    assert_json(metrics_curves(metrics), "{a:[[10,1.0],[20,2.0]],step:[[10,10.0],[20,20.0]]}");
    metrics_destroy(metrics);
}

static void bad_patterns_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"(\\d+)", "NAME=PATTERN"}, {"=(\\d+)", "NAME=PATTERN"}, {"a=\\d+", "no group"},
        {"a=(x)(\\d)", "(?:"},      {"a=(\\d", "parenthesis"},   {"a\tb=(x)", "printable"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct error err;
        struct strings patterns = {(char *[]){(char *)cases[i][0], NULL}, 1};
        assert_int_equal(metrics_check_patterns(&patterns, &err), -1);
        assert_true(err.refused);
        assert_contains(err.text, cases[i][1]);
    }
}

static void a_pattern_that_reads_nothing_says_why(void **state)
{
    struct metrics *metrics = read_by("b=got (\\S+)", "nothing");
    assert_problem(metrics, "matched no line");
    feed(metrics, "got 1,234\n");
    assert_problem(metrics, "'1,234', which is not a number");
    assert_json(last_values(metrics), "{}");
    metrics_destroy(metrics);
}

/* Without a bound, each of these would take longer than anyone has waited. */
static void a_slow_pattern_skips_lines_and_reads_the_next(void **state)
{
    static const char *const patterns[] = {"b=^(?:a|aa)+(\\d)$|^ok \\K(?1)x|zz",
                                           "b=(?:a*)*[bc](\\d)"};
    static const char *const good[] = {"aa7\n", "b7\n"};
    char line[202] = {0};
    memset(line, 'a', 200);
    line[200] = '\n';
    for (size_t i = 0; i < LENGTH(patterns); i++) {
        struct metrics *metrics = read_by(patterns[i], "");
        for (int lines = 0; lines < 1000; lines++)
            feed(metrics, line);
        feed(metrics, good[i]);
        assert_json(last_values(metrics), "{b:7.0}");
        assert_problem(metrics, "took too long");
        metrics_destroy(metrics);
    }
}

static void record(struct metrics *metrics, enum log_format format, const char *origin,
                   const char *name, double value)
{
    metrics_record(&(struct log_value){format, origin, name, NAN, value}, metrics);
}

static void each_source_keeps_its_own_series(void **state)
{
    struct metrics *metrics = read_output("epoch: 1 loss: 1 acc: 9", 1);
    record(metrics, LOG_TENSORBOARD, "0412/train", "gain", 2);
    record(metrics, LOG_TENSORBOARD, "0412/validation", "gain", 3);
    record(metrics, LOG_TENSORBOARD, "0412/train", "loss", 4);
    record(metrics, LOG_CSV, "a/log.csv", "loss", 5);
    record(metrics, LOG_CSV, "a/log.csv", "epoch", 6);
    record(metrics, LOG_CSV, "a/log.csv", "f1", 7);
    record(metrics, LOG_CSV, "b/log.csv", "f1", 8);
    record(metrics, LOG_CSV, "b/log.csv", "\033[2J", 8);
    assert_json(last_values(metrics),
                "{printed loss:1.0,acc:9.0,train/gain:2.0,validation/gain:3.0,"
                "tensorboard/loss:4.0,loss:5.0,epoch:6.0,a/log.csv/f1:7.0,b/log.csv/f1:8.0}");
    metrics_destroy(metrics);
}

static void many_tags_leave_room_for_metrics(void **state)
{
    struct metrics *metrics = read_output("", 1);
    for (int i = 0; i < 1000; i++) {
        char *tag = xasprintf("norm/layer%d", i);
        record(metrics, LOG_TENSORBOARD, ".", tag, 1);
        free(tag);
    }
    record(metrics, LOG_TENSORBOARD, ".", "val/loss", 2);
    json_t *values = last_values(metrics);
    assert_true(get_real(values, "val/loss") == 2);
    json_decref(values);
    metrics_destroy(metrics);
}

static void a_main_run_keeps_its_names(void **state)
{
    struct metrics *metrics = read_output("", 1);
    for (int value = 1; value <= 2; value++)
        metrics_record(&(struct log_value){LOG_TENSORBOARD, "tb", "loss", 0, value}, metrics);
    record(metrics, LOG_TENSORBOARD, "tb/1798577138.347119", "loss", 3);
    assert_json(all_values(metrics), "{loss:[1.0,2.0],hparams/loss:[3.0]}");
    metrics_destroy(metrics);
}

static void a_watched_metric_that_cannot_prune_is_reported(void **state)
{
    struct metrics *metrics =
        read_with((struct metrics_options){.watch = "val_loss"}, "loss: 1", 1);
    assert_problem(metrics, "no metric 'val_loss' in this trial, which has 'loss'");
    feed(metrics, "val_loss: 1\n");
    assert_problem(metrics, "only 1 value");
    feed(metrics, "val_loss: 1\nval_loss: 1\n");
    assert_null(metrics_problem(metrics));
    metrics_destroy(metrics);

    metrics =
        read_with((struct metrics_options){.watch = "a"}, "1/3 a=1\n2/3 a=1\n3/3 a=1\na=2", 1);
    assert_problem(metrics, "another series then took the name");
    record(metrics, LOG_CSV, "log.csv", "a", 1);
    assert_null(metrics_problem(metrics));
    metrics_destroy(metrics);
}

/* The lines are those of wandb 0.16 and 0.32. */
#define WANDB_OUTPUT                                                                               \
    "wandb: Tracking run with wandb version 0.32.0\n"                                              \
    "wandb: - 0.000 MB of 0.000 MB uploaded\rwandb:    \n"                                         \
    "wandb: Run history:\n"                                                                        \
    "wandb:       loss █▄▃▂▁\n"                                                          \
    "wandb:         +4 ...\n"                                                                      \
    "wandb: \n"                                                                                    \
    "\033[1;34mwandb\033[0m: Run summary:\n"                                                       \
    "wandb:         epoch 2\n"                                                                     \
    "wandb:           inf inf\n"                                                                   \
    "wandb:          loss 0.1\n"                                                                   \
    "wandb: test accuracy 0.5\n"                                                                   \
    "wandb:      val/loss nan\n"                                                                   \
    "wandb:            +8 ...\n"                                                                   \
    "wandb: \n"                                                                                    \
    "wandb: Synced loss 5\n"

static void the_summary_that_wandb_prints_is_the_last_resort(void **state)
{
    assert_view(all_values, WANDB_OUTPUT, "{loss:[0.1],test accuracy:[0.5],val/loss:[null]}");
    assert_view(all_values, "loss 0.3\nloss 0.123456\n" WANDB_OUTPUT "Final loss 0.2",
                "{loss:[0.3,0.123456,0.2],test accuracy:[0.5],val/loss:[null]}");

    struct metrics *metrics =
        read_with((struct metrics_options){.watch = "loss", .rungs = "1:2"}, WANDB_OUTPUT, 1);
    record(metrics, LOG_WANDB, "run1", "loss", 3);
    record(metrics, LOG_WANDB, "run1", "loss", 2);
    assert_json(all_values(metrics), "{loss:[3.0,2.0]}");
    assert_json(metrics_rungs(metrics, &(int){0}), "[3.0,2.0]");
    metrics_destroy(metrics);
}

static void each_wandb_run_keeps_its_own_series(void **state)
{
    struct metrics *metrics = read_output("loss: 1", 1);
    record(metrics, LOG_WANDB, "run1", "loss", 2);
    record(metrics, LOG_WANDB, "run1", "acc", 3);
    record(metrics, LOG_WANDB, "run2", "acc", 4);
    record(metrics, LOG_WANDB, "run1", "f1", 5);
    record(metrics, LOG_TENSORBOARD, ".", "f1", 6);
    assert_json(last_values(metrics),
                "{printed loss:1.0,loss:2.0,run1/acc:3.0,run2/acc:4.0,wandb/f1:5.0,f1:6.0}");
    metrics_destroy(metrics);
}

/* The file may be far ahead of the output or far behind it. */
static void a_name_that_is_printed_and_logged_reaches_each_rung_once(void **state)
{
    for (int printed_first = 0; printed_first <= 9; printed_first++) {
        struct metrics *metrics =
            read_with((struct metrics_options){.watch = "loss", .rungs = "2:2"}, "", 1);
        for (int turn = 0; turn < 18; turn++) {
            bool is_logged = turn >= printed_first && turn < printed_first + 9;
            int value =
                is_logged ? turn - printed_first + 1 : turn + 1 - 9 * (turn >= printed_first);
            char line[32];
            snprintf(line, sizeof line, "loss: %d\n", value);
            if (is_logged)
                record(metrics, LOG_WANDB, "run1", "loss", value);
            else
                feed(metrics, line);
        }
        assert_json(metrics_rungs(metrics, &(int){0}), "[2.0,4.0,8.0]");
        assert_null(metrics_problem(metrics));
        metrics_destroy(metrics);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_read_their_group),
        cmocka_unit_test(bad_patterns_are_refused),
        cmocka_unit_test(a_pattern_that_reads_nothing_says_why),
        cmocka_unit_test(a_slow_pattern_skips_lines_and_reads_the_next),
        cmocka_unit_test(each_source_keeps_its_own_series),
        cmocka_unit_test(many_tags_leave_room_for_metrics),
        cmocka_unit_test(a_main_run_keeps_its_names),
        cmocka_unit_test(a_watched_metric_that_cannot_prune_is_reported),
        cmocka_unit_test(the_summary_that_wandb_prints_is_the_last_resort),
        cmocka_unit_test(each_wandb_run_keeps_its_own_series),
        cmocka_unit_test(a_name_that_is_printed_and_logged_reaches_each_rung_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
