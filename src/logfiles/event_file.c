#include "logfiles/event_file.h"

#include "base/alloc.h"
#include "logfiles/crc.h"
#include "logfiles/event.h"

enum { LENGTH_SIZE = 8, CRC_SIZE = 4, HEADER_SIZE = LENGTH_SIZE + CRC_SIZE };

/* The file holds each checksum in a masked form. */
static bool crc_matches(uint32_t crc, const uint8_t *stored)
{
    return stored && (crc >> 15 | crc << 17) + 0xa282ead8 == little_endian(stored, CRC_SIZE);
}

static bool is_header(const uint8_t *bytes)
{
    return bytes &&
           crc_matches(crc_add(CRC_CASTAGNOLI, 0, bytes, LENGTH_SIZE), bytes + LENGTH_SIZE);
}

bool is_event_file(int fd)
{
    return is_header(window_at(&(struct window){fd}, 0, HEADER_SIZE));
}

/* Returns false if it must wait for more of the file. */
static bool check_more(struct event_file *file, struct window *window, struct span event)
{
    off_t start = event.start + file->checked, length = MIN(event.end - start, WINDOW_SIZE);
    const uint8_t *bytes = window_at(window, start, length);
    if (!bytes)
        return false;
    file->crc = crc_add(CRC_CASTAGNOLI, file->crc, bytes, length);
    file->checked += length;
    return true;
}

/* Does a small part of the work on the next record. Returns false if it must wait for the rest. */
static bool advance(struct event_file *file, struct window *window, off_t old_size, off_t size,
                    const struct sink *sink)
{
    off_t room = size - file->offset - HEADER_SIZE - CRC_SIZE;
    const uint8_t *header = room >= 0 ? window_at(window, file->offset, HEADER_SIZE) : NULL;
    if (!header)
        return false;
    bool is_new = file->offset >= old_size;
    if (!is_header(header)) {
        if (is_new)
            sink_warn(sink, DAMAGED_RECORD);
        /* The next record could begin at any byte. */
        *file = (struct event_file){file->offset + 1};
        return true;
    }
    uint64_t length = little_endian(header, LENGTH_SIZE);
    if (length > (uint64_t)room || file->checked > (off_t)length)
        return false;

    struct span event = {file->offset + HEADER_SIZE, file->offset + HEADER_SIZE + length};
    /* Large events are mostly images and graphs, which are not worth reading for a checksum. */
    if (is_new && (length <= WINDOW_SIZE || file->checked || event_scalars(window, event, NULL))) {
        if (!check_more(file, window, event))
            return false;
        if (event.start + file->checked < event.end)
            return true;
        if (crc_matches(file->crc, window_at(window, event.end, CRC_SIZE)))
            event_scalars(window, event, sink);
        else
            sink_warn(sink, DAMAGED_RECORD);
    }
    *file = (struct event_file){event.end + CRC_SIZE};
    return true;
}

bool event_file_read(struct event_file *file, int fd, off_t old_size, off_t size,
                     const struct sink *sink)
{
    struct window window = {fd};
    off_t slice_end = file->offset + file->checked + WINDOW_SIZE;
    while (file->offset + file->checked < slice_end)
        if (!advance(file, &window, old_size, size, sink))
            return false;
    return true;
}
