#include "keeper/post.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/files.h"
#include "base/process.h"
#include "ledger/ledger.h"

enum { NAME_RANDOM_DIGITS = 8 };

char *post_path(const struct home *home, const char *name, enum post_file file)
{
    static const char *const suffixes[] = {[POST_SOCKET] = ".socket",
                                           [POST_LEDGER] = ".ledger",
                                           [POST_BELL] = ".ledger" LEDGER_GROW_FIFO_SUFFIX};
    /* A journal must outlast a reboot, which the runtime folder may not. */
    return file == POST_JOURNAL ? xasprintf("%s/journals/%s", home->store, name)
                                : xasprintf("%s/%s%s", home->runtime, name, suffixes[file]);
}

int post_create(struct post *post, const struct home *home, struct error *err)
{
    *post = (struct post){.listener = -1, .journal = -1};
    snprintf(post->name, sizeof post->name, "%08" PRIx64 "%x", unique_bits() >> 32, getpid());
    char *socket = post_path(home, post->name, POST_SOCKET);
    char *journal = post_path(home, post->name, POST_JOURNAL);
    /* The socket comes first, and goes last, so that it leads a daemon to whatever is left. */
    if ((post->listener = socket_listen(socket, err)) >= 0 &&
        (post->journal = create_file(journal, O_EXCL, err)) < 0) {
        close_fd(&post->listener);
        unlink(socket);
    }
    free(socket);
    free(journal);
    return post->journal < 0 ? -1 : 0;
}

void post_close(struct post *post)
{
    close_fd(&post->listener);
    close_fd(&post->journal);
}

void post_remove(const struct home *home, const char *name)
{
    for (int file = POST_BELL; file >= POST_SOCKET; file--) {
        char *path = post_path(home, name, file);
        unlink(path);
        free(path);
    }
}

bool post_is_abandoned(const struct home *home, const char *name)
{
    char *path = post_path(home, name, POST_SOCKET);
    int fd = socket_connect(path, SOCK_NONBLOCK, NULL);
    bool listening = fd >= 0 || errno == EAGAIN;
    close_fd(&fd);
    free(path);
    /* Its creator, whose pid ends the name, may be between binding the socket and listening. */
    struct process creator;
    return !listening && (strlen(name) <= NAME_RANDOM_DIGITS ||
                          process_read(strtol(name + NAME_RANDOM_DIGITS, NULL, 16), &creator) < 0 ||
                          creator.zombie);
}

int journal_write(int journal, const json_t *record)
{
    /* Written in place, as only the first line counts: the block is ours even on a full disk. */
    struct buffer line = {0};
    json_write(&line, record);
    buffer_add_char(&line, '\n');
    errno = ENOSPC;
    int result = pwrite(journal, line.data, line.length, 0) == (ssize_t)line.length ? 0 : -1;
    buffer_free(&line);
    return result;
}

json_t *journal_read(const struct home *home, const char *name)
{
    char *path = post_path(home, name, POST_JOURNAL);
    struct buffer text = {0};
    json_t *record = NULL;
    if (read_file(path, 16 * MIB, &text, NULL) == 0)
        record = text.length ? json_read(text.data, strcspn(text.data, "\n"), NULL) : json_object();
    buffer_free(&text);
    free(path);
    return record;
}
