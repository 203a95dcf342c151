/*
 * The input is read as an attempt's course on a GPU, and as the curves of its metrics. A full disk
 * or a power cut may have damaged either file.
 */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "model/curves.h"

static uint32_t most_memory(const struct course *course)
{
    uint32_t most = 0;
    for (size_t i = 0; i < course->count; i++) {
        require(i == 0 || course->points[i].tenths > course->points[i - 1].tenths);
        most = MAX(most, course->points[i].mib);
    }
    return most;
}

static bool has_even_length(const char *name, const void *data)
{
    (void)data;
    return strlen(name) % 2 == 0;
}

/* Whatever can be read must be read the same once it is written, whole or in part. */
static void check_curves(const char *input)
{
    json_t *curves = curves_parse(input, NULL, NULL), *points;
    if (!curves)
        return;
    char *text = json_to_text(curves);
    json_t *all = curves_parse(text, NULL, NULL), *some = curves_parse(text, has_even_length, NULL);
    require(json_equal(curves, all) && some);
    const char *name;
    json_object_foreach (all, name, points)
        require(has_even_length(name, NULL) ? json_equal(get(some, name), points)
                                            : !get(some, name));
    json_decref(some);
    json_decref(all);
    json_decref(curves);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    check_curves(text);
    free(text);

    int fd = memfd_create("course", 0);
    char *path = xasprintf("/proc/self/fd/%d", fd);
    struct course course, thinned;
    require(write_all(fd, data, size) == 0);
    course_read(path, &course);
    free(path);
    close(fd);

    for (uint64_t tenths = 1; course.count > 0 && tenths <= UINT32_MAX; tenths *= 30) {
        size_t last = course.count - 1;
        thinned = course;
        course_thin(&thinned, thinned.count, tenths);
        require(most_memory(&thinned) == most_memory(&course));
        require(thinned.points[0].tenths == course.points[0].tenths);
        require(thinned.points[thinned.count - 1].tenths == course.points[last].tenths);
        require(thinned.count <= 2 * (course.points[last].tenths / tenths) + 3);
    }
    return 0;
}
