/* The main loop of `berth top`, and its handling of keys. */
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/slurm_signals.h"
#include "cli/top/top.h"

#define REFRESH_SECONDS 1.0
enum { KEY_ESCAPE = 27, ESCAPE_MILLISECONDS = 50 };

/* Takes ownership of the text. */
static void set_message(struct top *top, char *text)
{
    free(top->message);
    top->message = text;
}

static void act(struct top *top, const char *action, const json_t *row)
{
    struct error err;
    char *ids[] = {(char *)get_text(row, "id"), NULL};
    json_t *answer = client_control(top->client, action, ids, &err);
    if (!answer)
        set_message(top, xstrdup(err.text));
    else if (json_integer_value(json_array_get(get(answer, "changed"), 0)) == 0)
        set_message(top, xasprintf("Nothing changed: %s has no job to %s.", ids[0], action));
    json_decref(answer);
}

static bool is_held(const json_t *row)
{
    return view_is_batch(row) ? get_int(get(row, "counts"), "queued") == 0
                              : streq(get_text(row, "state"), "held");
}

/* Remembers the job, because the rows may move before the next key is pressed. */
static void set_target(struct top *top, json_t *row)
{
    json_decref(top->target);
    top->target = json_incref(row);
}

/* Returns whether the data must be read again. */
static bool command_key(struct top *top, int key)
{
    json_t *row = json_array_get(top->rows, top->selected);
    const char *id = get_text(row, "id");
    bool wants_log = key == '\n' || key == KEY_ENTER || key == 'l';
    if (row && key == 'c') {
        set_target(top, row);
        top->confirming = true;
        set_message(
            top, xasprintf("Cancel %s %s? y/n", view_is_batch(row) ? "all of batch" : "job", id));
    } else if (row && key == 'h') {
        act(top, is_held(row) ? "release" : "hold", row);
        return true;
    } else if (row && wants_log && !get(row, "log")) {
        set_message(top,
                    xasprintf("%s has no log%s.", id, top->selected < top->running ? "" : " yet"));
    } else if (row && wants_log) {
        set_target(top, row);
        top->page = PAGE_LOG;
        top->scrolled = 0;
        return true;
    }
    return false;
}

/* Returns how many lines a key moves down. */
static int64_t motion(int key)
{
    switch (key) {
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_NPAGE:
        return LINES / 2;
    case KEY_PPAGE:
        return -LINES / 2;
    case KEY_END:
        return INT32_MAX;
    case KEY_HOME:
        return -INT32_MAX;
    default:
        return 0;
    }
}

enum next { NEXT_DRAW, NEXT_READ, NEXT_QUIT };

static enum next handle_key(struct top *top, int key)
{
    bool leaves = key == 'q' || key == KEY_ESCAPE;
    set_message(top, NULL);
    if (top->confirming) {
        top->confirming = false;
        if (key == 'y')
            act(top, "cancel", top->target);
        return NEXT_READ;
    }
    if (top->page == PAGE_LOG) {
        top->scrolled = MAX((int64_t)top->scrolled - motion(key), 0);
        top->page = leaves ? PAGE_JOBS : PAGE_LOG;
        return leaves ? NEXT_READ : NEXT_DRAW;
    }
    int64_t last = (int64_t)json_array_size(top->rows) - 1;
    top->selected = MAX(MIN((int64_t)top->selected + motion(key), last), 0);
    return leaves ? NEXT_QUIT : command_key(top, key) ? NEXT_READ : NEXT_DRAW;
}

/* If SIGHUP is ignored, every read of a closed terminal fails at once, and the loop would spin. */
static bool terminal_is_gone(void)
{
    struct pollfd input = {STDIN_FILENO, POLLIN};
    return poll(&input, 1, 0) > 0 && input.revents & (POLLHUP | POLLERR);
}

/* During an outage the screen keeps what it last showed, and gives the cause. */
static int read_again(struct top *top, struct error *err)
{
    int result = top_data_read(top, err);
    free(top->outage);
    top->outage =
        result < 0 && top->client->in_outage ? xasprintf("Not current: %s", err->text) : NULL;
    return top->outage ? 0 : result;
}

static int watch(struct top *top, struct error *err)
{
    double due = clock_steady() + REFRESH_SECONDS;
    for (enum next next = NEXT_DRAW; next != NEXT_QUIT && !terminal_is_gone();) {
        if (next == NEXT_READ || clock_steady() >= due) {
            if (read_again(top, err) < 0)
                return -1;
            due = clock_steady() + REFRESH_SECONDS;
        }
        draw(top);
        timeout(poll_timeout(due));
        int key = getch();
        next = key == ERR || key == KEY_RESIZE ? NEXT_DRAW : handle_key(top, key);
    }
    return 0;
}

static int show(struct top *top, struct error *err)
{
    setlocale(LC_CTYPE, "");
    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return fail(err, "this machine does not know your terminal; try TERM=xterm berth top");
    /* ncurses catches only signals that have no handler, so ours must come after its. */
    slurm_catch_signals(&top->client->home);
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_MILLISECONDS);
    draw_prepare();
    int result = watch(top, err);
    endwin();
    delscreen(screen);
    return result;
}

int main(void)
{
    struct error err;
    struct top top = {.client = client_create(&err)};
    bool failed = !top.client || top_data_read(&top, &err) < 0 || show(&top, &err) < 0;
    if (failed)
        say("%s", err.text);
    top_data_free(&top);
    client_destroy(top.client);
    return !failed ? 0 : err.refused ? EXIT_USAGE : EXIT_WORK_FAILED;
}
