/* A job that does nothing but append the time at which it ran to the file $STAMPS. */
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double seconds = now.tv_sec + now.tv_nsec / 1e9;
    const char *path = getenv("STAMPS");
    int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT, 0600) : -1;
    return fd < 0 || write(fd, &seconds, sizeof seconds) != sizeof seconds;
}
