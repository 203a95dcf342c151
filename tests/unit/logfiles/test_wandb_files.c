#include "logs.h"

#include <sys/stat.h>

#include "logfiles/crc.h"

#define RUN "run-a.wandb"

enum { BLOCK = 32768, HEADER = 7, HISTORY = 2, SUMMARY = 3, OUTPUT = 13 };

/* What make_wandb_sample.py logs. */
static const char logged[] = "run1|epoch|0|0\nrun1|acc|0|0.9\nrun1|train/loss|0|2\n"
                             "run1|val.top.é|0|0\n"
                             "run1|epoch|1|1\nrun1|acc|1|0.5\nrun1|train/loss|1|1\n"
                             "run1|val.top.é|1|-1\n"
                             "run1|inf|2|inf\nrun1|nan|2|nan\nrun1|low.inf|2|-inf\n"
                             "run1|eval.count|4|3\n"
                             "run1|a.b|10|1e-05\nrun1|train/loss|10|0.25\n"
                             "run1|best|0|0.95\nrun1|acc.max|0|0.9\n"
                             "run1|test.acc|0|0.75\nrun1|test.f1|0|0.5\n";

static const char *const samples[] = {"wandb/run-0.16.6.wandb", "wandb/run-0.22.3.wandb",
                                      "wandb/run-0.32.0.wandb", "wandb/run-typed.wandb"};

static void add_varint(struct buffer *out, size_t value)
{
    do {
        buffer_add_char(out, (value & 127) | (value > 127 ? 128 : 0));
    } while (value >>= 7);
}

static void add_field(struct buffer *out, int number, const char *bytes, size_t length)
{
    add_varint(out, number << 3 | 2);
    add_varint(out, length);
    buffer_add(out, bytes, length);
}

static void add_item(struct buffer *items, const char *key, const char *json)
{
    struct buffer item = {0};
    add_field(&item, 1, key, strlen(key));
    add_field(&item, 16, json, strlen(json));
    add_field(items, 1, item.data, item.length);
    buffer_free(&item);
}

/* Frees the items. */
static void add_record(struct buffer *file, int kind, struct buffer *items)
{
    struct buffer record = {0};
    add_field(&record, kind, buffer_text(items), items->length);
    if (file->length == 0)
        buffer_add(file, ":W&B\xe1\xbe", HEADER);
    for (size_t done = 0, fragments = 0; done < record.length; fragments++) {
        while (BLOCK - file->length % BLOCK < HEADER)
            buffer_add_char(file, 0);
        uint16_t length = MIN(record.length - done, BLOCK - file->length % BLOCK - HEADER);
        bool last = done + length == record.length;
        uint8_t type = fragments == 0 ? 2 - last : 3 + last;
        uint32_t crc = crc_add(CRC_ZLIB, crc_add(CRC_ZLIB, 0, &type, 1),
                               (const uint8_t *)record.data + done, length);
        buffer_add(file, &crc, sizeof crc);
        buffer_add(file, &length, sizeof length);
        buffer_add(file, &type, 1);
        buffer_add(file, record.data + done, length);
        done += length;
    }
    buffer_free(&record);
    buffer_free(items);
}

static void add_one(struct buffer *file, int kind, const char *key, const char *json)
{
    struct buffer items = {0};
    add_item(&items, key, json);
    add_record(file, kind, &items);
}

/* Logs the step as the loss, after a text of this length. */
static void add_row(struct buffer *file, int step, int padding)
{
    struct buffer items = {0};
    char *text = xasprintf("\"%*s\"", padding, ""), *number = xasprintf("%d", step);
    add_item(&items, "text", text);
    add_item(&items, "loss", number);
    add_item(&items, "_step", number);
    add_record(file, HISTORY, &items);
    free(text);
    free(number);
}

/* Frees the file. */
static void put_run(const char *path, struct buffer *file)
{
    put_bytes(path, O_TRUNC, file->data, file->length);
    buffer_free(file);
}

static void read_run(void **state, struct buffer *file)
{
    put_run(in(state, RUN), file);
    assert_int_equal(read_saved(in(state, RUN)), 1);
}

static void each_writer_gives_the_same_values(void **state)
{
    for (size_t i = 0; i < LENGTH(samples); i++) {
        struct buffer file = sample(samples[i]);
        read_run(state, &file);
        assert_seen(logged);
        assert_string_equal(warning.text, "");
    }
}

static void a_file_is_known_by_its_contents_and_read_as_it_grows(void **state)
{
    for (size_t i = 0; i < LENGTH(samples); i++) {
        struct buffer file = sample(samples[i]);
        const char *path = in(state, basename(samples[i]) + i % 2);
        struct logfiles *files = follow(path);
        for (size_t at = 0; at < file.length; at += 3) {
            put_bytes(path, O_APPEND, file.data + at, MIN(3, file.length - at));
            catch_up(files);
        }
        assert_int_equal(seen.length, strstr(logged, "run1|best") - logged);
        logfiles_finish(files);
        assert_null(logfiles_warning(files));
        logfiles_destroy(files);
        assert_seen(logged);
        buffer_free(&file);
    }
}

/* The second row begins at each of a block's last bytes, so that each of its own is split off. */
static void a_row_may_lie_anywhere_in_the_blocks(void **state)
{
    for (int padding = BLOCK - 140; padding < BLOCK; padding++) {
        struct buffer file = {0};
        add_row(&file, 1, padding);
        add_row(&file, 22, 0);
        add_row(&file, 333, 3 * BLOCK);
        read_run(state, &file);
        assert_seen("run1|loss|1|1\nrun1|loss|22|22\nrun1|loss|333|333\n");
        assert_string_equal(warning.text, "");
    }
}

static void a_torn_row_waits_for_its_end(void **state)
{
    struct buffer file = {0};
    add_row(&file, 1, 0);
    size_t first_end = file.length;
    add_row(&file, 22, 2 * BLOCK);
    size_t cuts[] = {first_end + 3, first_end + HEADER, BLOCK, BLOCK + 3, file.length - 1};
    for (size_t i = 0; i < LENGTH(cuts); i++) {
        unlink(in(state, RUN));
        struct logfiles *files = follow(*state);
        put_bytes(in(state, RUN), O_APPEND, file.data, cuts[i]);
        catch_up(files);
        assert_seen("run1|loss|1|1\n");
        assert_int_equal(read_saved(*state), 1);
        assert_seen("run1|loss|1|1\n");
        assert_string_equal(warning.text, "");
        put_bytes(in(state, RUN), O_APPEND, file.data + cuts[i], file.length - cuts[i]);
        finish(files);
        assert_seen("run1|loss|22|22\n");
    }
    buffer_free(&file);
}

static void damage_loses_a_row_or_at_most_the_rest_of_a_block(void **state)
{
    struct buffer file = {0};
    add_row(&file, 1, 0);
    size_t first_end = file.length;
    add_row(&file, 2, 0);
    add_row(&file, 3, 2 * BLOCK);
    add_row(&file, 4, 0);
    for (size_t at = HEADER; at < first_end; at++) {
        file.data[at] ^= 0x10;
        put_bytes(in(state, RUN), O_TRUNC, file.data, file.length);
        file.data[at] ^= 0x10;
        assert_int_equal(read_saved(*state), 1);
        bool in_length_or_type = at >= HEADER + 4 && at < HEADER + HEADER;
        assert_seen(in_length_or_type ? "run1|loss|4|4\n"
                                      : "run1|loss|2|2\nrun1|loss|3|3\nrun1|loss|4|4\n");
        assert_contains(warning.text, "damaged");
    }
    memset(file.data + BLOCK, 0, BLOCK);
    read_run(state, &file);
    assert_seen("run1|loss|1|1\nrun1|loss|2|2\nrun1|loss|4|4\n");
    assert_contains(warning.text, "damaged");
}

static void another_format_is_explained(void **state)
{
    struct buffer file = {0};
    add_row(&file, 1, 0);
    file.data[HEADER - 1] = 2;
    read_run(state, &file);
    assert_contains(warning.text, "too new");
    put(in(state, RUN), O_TRUNC, "step,loss\n1,2\n");
    read_saved(*state);
    assert_contains(warning.text, "does not begin as a W&B run");
    assert_seen("");
}

static void only_the_numbers_of_a_dictionary_are_read(void **state)
{
    struct buffer file = {0};
    add_one(&file, HISTORY, "d",
            "{\"s\": \"\\\"}, \\\\\", \"l\": [{\"x\": 1}, \"]\"], \"e\": {}, \"n\": NaN, \"\": 5, "
            "\"m\": {\"width\": 4, \"in\": {\"x\": 1}, \"_type\": \"image\"}, \"t\": true, "
            "\"\\ud83d\\ude00\":{\"k\":-2e3},\"z\":1}");
    add_one(&file, OUTPUT, "loss", "1");
    read_run(state, &file);
    assert_seen("run1|d.n|nan|nan\nrun1|d.z|nan|1\nrun1|d.😀.k|nan|-2000\n");
}

static void two_keys_never_share_a_name(void **state)
{
    struct buffer file = {0}, items = {0};
    add_item(&items, "a", "{\"b\": 1}");
    add_item(&items, "a.b", "2");
    add_record(&file, HISTORY, &items);
    add_one(&file, HISTORY, "a", "{\"b\": 3}");
    add_one(&file, SUMMARY, "a", "{\"b\": 4}");
    read_run(state, &file);
    assert_seen("run1|a.b|nan|2\n");
    assert_contains(warning.text, "rename");
}

static void a_wide_row_leaves_room_for_the_summary(void **state)
{
    struct buffer file = {0};
    for (int kind = SUMMARY; kind >= HISTORY; kind--) {
        struct buffer items = {0};
        for (int i = 0; i < 1000; i++) {
            char key[16];
            snprintf(key, sizeof key, "norm%d", i);
            add_item(&items, key, "1");
        }
        add_record(&file, kind, &items);
    }
    add_one(&file, SUMMARY, "best", "2");
    read_run(state, &file);
    assert_string_equal(strstr(seen.data, "run1|norm999|"), "run1|norm999|nan|1\nrun1|best|0|2\n");
}

static void a_row_beyond_the_limits_is_read_in_part(void **state)
{
    struct buffer file = {0}, items = {0}, deep = {0};
    char *large = xasprintf("{\"x\": 1%*s}", (int)(5 * MIB), "");
    for (int i = 0; i < 100000; i++)
        buffer_add_text(&deep, "{\"a\":");
    add_item(&items, "large", large);
    add_item(&items, "deep", deep.data);
    add_item(&items, "loss", "1");
    add_record(&file, HISTORY, &items);
    read_run(state, &file);
    assert_seen("run1|loss|nan|1\n");
    assert_contains(warning.text, "too large");
    buffer_free(&deep);
    free(large);
}

/* Lays out a run as wandb does. */
static void start_run(void **state, const char *folder, int step)
{
    struct buffer file = {0};
    char *path = xasprintf("%s/wandb/%s/" RUN, (char *)*state, folder);
    mkdir(in(state, "wandb"), 0700);
    *strrchr(path, '/') = '\0';
    assert_int_equal(mkdir(path, 0700), 0);
    path[strlen(path)] = '/';
    unlink(in(state, "wandb/latest-run"));
    assert_int_equal(symlink(folder, in(state, "wandb/latest-run")), 0);
    add_one(&file, SUMMARY, "best", step == 1 ? "1" : "9");
    add_row(&file, step, 0);
    put_run(path, &file);
    free(path);
}

static void only_the_runs_of_this_attempt_are_read(void **state)
{
    start_run(state, "offline-run-1-a", 1);
    struct logfiles *files = follow(*state);
    logfiles_follow(files, in(state, "wandb/latest-run"));
    start_run(state, "offline-run-2-a", 2);
    catch_up(files);
    assert_seen("run1|loss|2|2\n");
    start_run(state, "offline-run-3-a", 3);
    finish(files);
    assert_seen("run2|loss|3|3\nrun1|best|0|9\nrun2|best|0|9\n");
}

static void a_named_link_is_followed_to_the_new_run(void **state)
{
    start_run(state, "offline-run-1-a", 1);
    struct logfiles *files = follow(in(state, "wandb/latest-run"));
    catch_up(files);
    start_run(state, "offline-run-2-a", 2);
    finish(files);
    assert_seen("run1|loss|2|2\nrun1|best|0|9\n");
}

static void a_run_that_takes_the_path_of_another_is_not_joined_to_it(void **state)
{
    struct logfiles *files = follow(in(state, "wandb/latest-run"));
    start_run(state, "offline-run-1-a", 1);
    catch_up(files);
    start_run(state, "offline-run-2-a", 2);
    finish(files);
    assert_seen("run1|loss|1|1\nrun1|best|0|1\nrun2|loss|2|2\nrun2|best|0|9\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(each_writer_gives_the_same_values),
        scratch_test(a_file_is_known_by_its_contents_and_read_as_it_grows),
        scratch_test(a_row_may_lie_anywhere_in_the_blocks),
        scratch_test(a_torn_row_waits_for_its_end),
        scratch_test(damage_loses_a_row_or_at_most_the_rest_of_a_block),
        scratch_test(another_format_is_explained),
        scratch_test(only_the_numbers_of_a_dictionary_are_read),
        scratch_test(two_keys_never_share_a_name),
        scratch_test(a_wide_row_leaves_room_for_the_summary),
        scratch_test(a_row_beyond_the_limits_is_read_in_part),
        scratch_test(only_the_runs_of_this_attempt_are_read),
        scratch_test(a_named_link_is_followed_to_the_new_run),
        scratch_test(a_run_that_takes_the_path_of_another_is_not_joined_to_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
