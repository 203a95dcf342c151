#include "logfiles/wandb_file.h"

#include <string.h>

#include "base/alloc.h"
#include "logfiles/crc.h"

#define SIGNATURE ":W&B\xe1\xbe"

enum {
    BLOCK_BYTES = 32768,
    CRC_SIZE = 4,
    LENGTH_SIZE = 2,
    HEADER_SIZE = CRC_SIZE + LENGTH_SIZE + 1, /* Also that of the signature with its version. */
    NEWEST_VERSION = 1,
};

enum { WHOLE = 1, FIRST, MIDDLE, LAST };

struct slice {
    struct wandb_file *file;
    off_t old_size, size;
    const struct sink *sink;
    struct window raw;
    /* Without the header that begins each block, a record's fragments lie end to end. */
    struct window joined;
};

/* Returns -1 if there is no signature. */
static int read_version(struct window *raw)
{
    const uint8_t *bytes = window_at(raw, 0, HEADER_SIZE);
    return bytes && memcmp(bytes, SIGNATURE, strlen(SIGNATURE)) == 0 ? bytes[HEADER_SIZE - 1] : -1;
}

bool is_wandb_file(int fd)
{
    return read_version(&(struct window){fd}) >= 0;
}

static bool read_signature(struct slice *slice)
{
    if (slice->size < HEADER_SIZE)
        return false;
    int version = read_version(&slice->raw);
    if (version < 0)
        sink_warn(slice->sink, "was skipped, because it does not begin as a W&B run does");
    else if (version > NEWEST_VERSION)
        sink_warn(slice->sink, "was skipped, because its format is too new; use an older wandb, or "
                               "print the metrics");
    else
        slice->file->offset = HEADER_SIZE;
    return slice->file->offset > 0;
}

/* `offset` is past the first header of its block, or at the end of a block. */
static off_t joined_offset(off_t offset)
{
    return offset - (offset + BLOCK_BYTES - 1) / BLOCK_BYTES * HEADER_SIZE;
}

/* The checksum covers the type and the data. */
static bool crc_matches(struct window *raw, struct span fragment, uint32_t stored)
{
    uint32_t crc = 0;
    for (off_t at = fragment.start + CRC_SIZE + LENGTH_SIZE; at < fragment.end; at += WINDOW_SIZE) {
        size_t length = MIN(fragment.end - at, WINDOW_SIZE);
        const uint8_t *bytes = window_at(raw, at, length);
        if (!bytes)
            return false;
        crc = crc_add(CRC_ZLIB, crc, bytes, length);
    }
    return crc == stored;
}

static void drop_record(struct slice *slice)
{
    slice->file->record = 0;
    if (slice->file->offset >= slice->old_size)
        sink_warn(slice->sink, DAMAGED_RECORD);
}

static void take_fragment(struct slice *slice, int type, off_t end)
{
    struct wandb_file *file = slice->file;
    bool begins = type == WHOLE || type == FIRST;
    if (begins == (file->record != 0))
        drop_record(slice);
    if (begins)
        file->record = file->offset;
    if (type == FIRST || type == MIDDLE || !file->record)
        return;
    struct span record = {joined_offset(file->record + HEADER_SIZE), joined_offset(end)};
    if (file->record >= slice->old_size)
        wandb_run_read(&file->run, &slice->joined, record, slice->sink);
    file->record = 0;
}

/* Returns false if it must wait for more of the file. */
static bool advance(struct slice *slice)
{
    struct wandb_file *file = slice->file;
    off_t block_end = (file->offset / BLOCK_BYTES + 1) * BLOCK_BYTES;
    if (block_end - file->offset < HEADER_SIZE) {
        file->offset = block_end;
        return true;
    }
    const uint8_t *header = slice->size - file->offset >= HEADER_SIZE
                                ? window_at(&slice->raw, file->offset, HEADER_SIZE)
                                : NULL;
    if (!header)
        return false;
    int type = header[HEADER_SIZE - 1];
    off_t end = file->offset + HEADER_SIZE + little_endian(header + CRC_SIZE, LENGTH_SIZE);
    bool fits = type == FIRST || type == MIDDLE
                    ? end == block_end
                    : (type == WHOLE || type == LAST) && end <= block_end;
    if (fits && end > slice->size)
        return false;
    if (fits &&
        crc_matches(&slice->raw, (struct span){file->offset, end}, little_endian(header, CRC_SIZE)))
        take_fragment(slice, type, end);
    else
        drop_record(slice);
    /* If the length is what was damaged, the next block is the first sure place of a header. */
    file->offset = fits ? end : block_end;
    return true;
}

bool wandb_file_read(struct wandb_file *file, int fd, off_t old_size, off_t size,
                     const struct sink *sink)
{
    struct slice slice = {file, old_size, size,
                          sink, {fd},     {fd, HEADER_SIZE, BLOCK_BYTES - HEADER_SIZE}};
    if (file->offset == 0 && !read_signature(&slice))
        return false;
    for (off_t slice_end = file->offset + WINDOW_SIZE; file->offset < slice_end;)
        if (!advance(&slice))
            return false;
    return true;
}
