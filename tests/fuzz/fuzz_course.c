/* The file of an attempt's course on a GPU, which a full disk or a power cut may have damaged. */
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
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
