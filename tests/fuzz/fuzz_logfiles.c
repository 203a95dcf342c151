/* The input is a log file. It must read the same whether it is saved, or followed as it grows. */
#include "fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "logfiles/crc.h"
#include "logfiles/logfiles.h"
#include "logfiles/window.h"

enum { PIECES = 5, WANDB_HEADER = 7 };

static void add_value(const struct log_value *value, void *data)
{
    require(*value->name && *value->origin);
    buffer_printf(data, "%s %a %a\n", value->name, value->step, value->value);
}

static void check(const char *folder, const char *name, const uint8_t *data, size_t size)
{
    char *path = xasprintf("%s/%s", folder, name);
    struct buffer followed = {0}, saved = {0};
    struct logfiles *files = logfiles_create(add_value, &followed);
    logfiles_follow(files, path);
    int fd = create_file(path, O_TRUNC, NULL);
    for (size_t i = 0; i < PIECES; i++) {
        size_t start = size * i / PIECES, end = size * (i + 1) / PIECES;
        require(write_all(fd, data + start, end - start) == 0);
        while (logfiles_poll(files))
            continue;
    }
    close(fd);
    logfiles_finish(files);
    logfiles_destroy(files);

    int result = logfiles_read(path, add_value, &saved, NULL);
    require(result == 1 || (result == 0 && saved.length == 0));
    require(streq(buffer_text(&followed), buffer_text(&saved)));
    buffer_free(&followed);
    buffer_free(&saved);
    free(path);
}

/* Wrong checksums would keep the fuzzer from what the records of a W&B run hold. */
static void check_mended_run(const char *folder, const uint8_t *data, size_t size)
{
    uint8_t *run = memcpy(xcalloc(size, 1), data, size);
    for (size_t at = WANDB_HEADER, length; at + WANDB_HEADER <= size; at += WANDB_HEADER + length) {
        length = MIN(little_endian(run + at + 4, 2), size - at - WANDB_HEADER);
        uint32_t crc = crc_add(CRC_ZLIB, 0, run + at + WANDB_HEADER - 1, length + 1);
        memcpy(run + at, &crc, sizeof crc);
    }
    check(folder, "run-a.wandb", run, size);
    free(run);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char folder[] = "/tmp/berth-fuzz-XXXXXX";
    require(mkdtemp(folder));
    if (size > 0 && *data == ':')
        check_mended_run(folder, data, size);
    else
        check(folder, "log.csv", data, size);
    check(folder, "log", data, size);
    require(remove_tree(folder, NULL) == 0);
    return 0;
}
