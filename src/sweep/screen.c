#include "sweep/screen.h"

enum { ESCAPE = 0x1b };

static bool is_text(unsigned char c)
{
    return c >= ' ' || c == '\t';
}

static void add_text(struct screen *screen, const char *text, size_t length)
{
    if (screen->phase == LINE_SPOILED)
        return;
    if (screen->phase != LINE_OPEN)
        buffer_clear(&screen->line);
    screen->phase = screen->line.length + length > SCREEN_LONGEST_LINE ? LINE_SPOILED : LINE_OPEN;
    if (screen->phase == LINE_OPEN)
        buffer_add(&screen->line, text, length);
}

static enum screen_event end_line(struct screen *screen)
{
    bool whole = screen->phase == LINE_OPEN || screen->phase == LINE_DRAWN;
    screen->phase = LINE_ENDED;
    return whole ? SCREEN_LINE : SCREEN_NOTHING;
}

static enum screen_event move_back(struct screen *screen)
{
    if (screen->phase == LINE_SPOILED)
        screen->phase = LINE_ENDED;
    if (screen->phase != LINE_OPEN)
        return SCREEN_NOTHING;
    screen->phase = LINE_DRAWN;
    return SCREEN_REDRAW;
}

/* Stacked bars go up after each redraw, so the next line break only comes back down. */
static enum screen_event move_up(struct screen *screen)
{
    enum screen_event event = move_back(screen);
    screen->phase = LINE_ENDED;
    return event;
}

static enum screen_event take_escaped(struct screen *screen, char c)
{
    if (screen->state == IN_ESCAPE) {
        if (c > '/') /* what is below that leads up to a final letter */
            screen->state = c == '[' ? IN_CONTROL : c == ']' ? IN_STRING : IN_TEXT;
    } else if (screen->state == IN_CONTROL && c >= '@') {
        screen->state = IN_TEXT;
        if (c == 'A' || c == 'F')
            return move_up(screen);
        if (c == 'D' || c == 'G')
            return move_back(screen);
    }
    return SCREEN_NOTHING;
}

/* Any control character ends an escape sequence, so a broken one costs at most its line. */
static enum screen_event take_control(struct screen *screen, char c)
{
    screen->state = c == ESCAPE ? IN_ESCAPE : IN_TEXT;
    if (c == '\n')
        return end_line(screen);
    if (c == '\r' || c == '\b')
        return move_back(screen);
    if (c != ESCAPE && c != '\a' && c != '\f')
        screen->phase = LINE_SPOILED;
    return SCREEN_NOTHING;
}

enum screen_event screen_next(struct screen *screen, const char **bytes, const char *end)
{
    enum screen_event event = SCREEN_NOTHING;
    const char *c = *bytes;
    while (c < end && event == SCREEN_NOTHING) {
        if (*c == '\r' && c + 1 < end && c[1] == '\n') {
            c++; /* only to save reading the line twice */
        } else if (!is_text(*c)) {
            event = take_control(screen, *c++);
        } else if (screen->state != IN_TEXT) {
            event = take_escaped(screen, *c++);
        } else {
            const char *start = c;
            while (c < end && is_text(*c))
                c++;
            add_text(screen, start, c - start);
        }
    }
    *bytes = c;
    return event;
}

void screen_free(struct screen *screen)
{
    buffer_free(&screen->line);
}
