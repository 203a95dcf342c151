#include "model/curves.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/units.h"
#include "model/gpu.h"
#include "model/home.h"

#define LARGEST_FILE (16 * MIB)

/* Returns the closing quote of a JSON string, or NULL. */
static const char *end_of_string(const char *quote)
{
    for (const char *c = quote + 1; *c; c++)
        if (*c == '"')
            return c;
        else if (*c == '\\' && c[1])
            c++;
    return NULL;
}

/* The member's text may go on past its array, up to `end`. Returns whether it is well formed. */
static bool add_if_wanted(json_t *curves, const char *member, const char *name_end, const char *end,
                          curve_filter *wanted, const void *data)
{
    const char *open = memchr(name_end, '[', end - name_end);
    const char *close = open ? memrchr(open, ']', end - open) : NULL;
    char *text = xasprintf("[%.*s]", (int)(name_end + 1 - member), member);
    json_t *list = json_read(text, strlen(text), NULL);
    const char *name = json_string_value(json_array_get(list, 0));
    bool sound = name && close;
    if (sound && (!wanted || wanted(name, data))) {
        put(curves, name, json_read(open, close + 1 - open, NULL));
        sound = get(curves, name);
    }
    json_decref(list);
    free(text);
    return sound;
}

/* A curve holds no strings, so the next quote after a name begins the next name. */
json_t *curves_parse(const char *text, curve_filter *wanted, const void *data)
{
    const char *end = strrchr(text, '}'), *member = strchr(text, '"');
    json_t *curves = json_object();
    bool sound = *text == '{' && end && !end[1];
    while (sound && member) {
        const char *name_end = end_of_string(member);
        const char *next = name_end ? strchr(name_end + 1, '"') : NULL;
        sound =
            name_end && add_if_wanted(curves, member, name_end, next ? next : end, wanted, data);
        member = next;
    }
    if (sound)
        return curves;
    json_decref(curves);
    return NULL;
}

json_t *curves_read_some(const char *log, curve_filter *wanted, const void *data)
{
    char *path = xasprintf("%s" CURVES_SUFFIX, log);
    struct buffer text = {0};
    json_t *curves = read_file(path, LARGEST_FILE, &text, NULL) == 0
                         ? curves_parse(buffer_text(&text), wanted, data)
                         : NULL;
    buffer_free(&text);
    free(path);
    return curves;
}

json_t *curves_read(const char *log)
{
    return curves_read_some(log, NULL, NULL);
}

void curves_write(const char *log, const json_t *curves)
{
    char *path = xasprintf("%s" CURVES_SUFFIX, log), *text = json_to_text(curves);
    replace_file(path, "new", text, strlen(text));
    free(path);
    free(text);
}

char *course_path(const char *logs, struct job_id id, size_t attempt, size_t gpu)
{
    return xasprintf("%s/%" PRId64 "/%s-%zu.gpu%zu", logs, id.batch, job_id_format(id).text,
                     attempt, gpu);
}

void course_read(const char *path, struct course *course)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, course->points, sizeof course->points);
    size_t whole = MAX(got, 0) / sizeof *course->points;
    close_fd(&fd);
    /* A power cut may have left other bytes in place of some points. */
    course->count = 0;
    for (size_t i = 0; i < whole; i++) {
        struct course_point point = course->points[i];
        bool in_order =
            course->count == 0 || point.tenths > course->points[course->count - 1].tenths;
        if (in_order && point.load >= UNKNOWN && point.load <= 100)
            course->points[course->count++] = point;
    }
}

/* The point at `end` must exist, as it tells how long the one before it lasts. */
static struct course_point merge(const struct course_point *first, const struct course_point *end)
{
    struct course_point merged = *first;
    double busy = 0, known = 0;
    for (const struct course_point *point = first; point < end; point++) {
        double length = point->load == UNKNOWN ? 0 : point[1].tenths - point->tenths;
        merged.mib = MAX(merged.mib, point->mib);
        busy += point->load * length;
        known += length;
    }
    merged.load = known > 0 ? (int32_t)((busy + known / 2) / known) : UNKNOWN;
    return merged;
}

void course_thin(struct course *course, size_t count, double tenths)
{
    struct course_point *points = course->points;
    size_t kept = 0;
    for (size_t first = 0, end; first < course->count; first = end) {
        end = first + 1;
        while (end < count && end + 1 < course->count &&
               points[end + 1].tenths - points[first].tenths <= tenths)
            end++;
        points[kept++] = end - first > 1 ? merge(&points[first], &points[end]) : points[first];
    }
    course->count = kept;
}

/* Any two neighbours that remain last longer than the limit, so about half of those points go. */
static void thin_file(const char *path)
{
    struct course course;
    course_read(path, &course);
    size_t older = course.count / 2;
    if (older > 0)
        course_thin(&course, older, 4.0 * course.points[older].tenths / older);
    replace_file(path, "new", course.points, course.count * sizeof *course.points);
}

void course_append(const char *path, struct course_point point)
{
    int fd = create_file(path, 0, NULL);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    size_t count = size < 0 ? COURSE_MAX_POINTS : size / sizeof point;
    /* This overwrites any part of a point that a full disk has left. */
    if (count < COURSE_MAX_POINTS && pwrite(fd, &point, sizeof point, count * sizeof point) > 0)
        count++;
    close_fd(&fd);
    if (size >= 0 && count >= COURSE_MAX_POINTS)
        thin_file(path);
}
