#include "daemon/loop/log.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"

#define LOG_LIMIT MIB

void daemon_log_open(const struct home *home)
{
    struct stat info;
    char *path = xasprintf("%s/daemon.log", home->store);
    bool full = stat(path, &info) == 0 && (uint64_t)info.st_size > LOG_LIMIT;
    int fd = create_file(path, O_APPEND | (full ? O_TRUNC : 0), NULL);
    if (fd >= 0)
        dup2(fd, STDERR_FILENO);
    close_fd(&fd);
    free(path);
}

void daemon_log(const char *format, ...)
{
    static uint64_t last;
    char text[1200], stamp[32];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (hash_text(HASH_SEED, text) == last)
        return;
    last = hash_text(HASH_SEED, text);
    strftime(stamp, sizeof stamp, "%FT%TZ", gmtime(&(time_t){time(NULL)}));
    fprintf(stderr, "%s %s\n", stamp, text);
}
