#include "selftest/redact.h"

#include <ctype.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"

#define PATH_ENDS " \t\n'\"(),;"

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Each of these returns the length of the match that begins `text`, or 0. */

static size_t match_word(const char *text, const char *word)
{
    const char *rest = word ? skip_prefix(text, word) : NULL;
    return rest && !is_in_word(*rest) ? rest - text : 0;
}

static size_t match_path(const char *text)
{
    size_t length = strcspn(text, PATH_ENDS);
    length -= length > 0 && text[length - 1] == ':';
    return length > 1 && (*text == '/' || skip_prefix(text, "~/")) ? length : 0;
}

static size_t match_uuid(const char *text)
{
    const char *digits = skip_prefix(text, *text == 'G' ? "GPU-" : "MIG-");
    size_t length = digits ? strspn(digits, "0123456789abcdef-") : 0;
    return length >= 8 ? digits + length - text : 0;
}

/* Any member may be NULL. */
struct names {
    const char *home, *host, *short_host, *user;
};

/* Returns the mask for private text that begins here, or NULL. `*length` gets the text's length. */
static const char *find_mask(const char *text, const struct names *names, size_t *length)
{
    if ((*length = match_word(text, names->home))) {
        *length += match_path(text + *length); /* the home folder's own name may hold a space */
        return "PATH";
    }
    if (!skip_prefix(text, "/dev/") && (*length = match_path(text)))
        return "PATH";
    if ((*length = match_uuid(text)))
        return "UUID";
    if ((*length = match_word(text, names->host)) ||
        (*length = match_word(text, names->short_host)))
        return "HOST";
    return (*length = match_word(text, names->user)) ? "USER" : NULL;
}

void redact(struct error *message)
{
    struct utsname system;
    uname(&system);
    char short_host[sizeof system.nodename];
    copy_text(short_host, strcspn(system.nodename, ".") + 1, system.nodename);

    /* The name "root" is not private, and many cures mention it. */
    const struct passwd *entry = geteuid() == 0 ? NULL : getpwuid(geteuid());
    struct names names = {getenv("HOME"), system.nodename, short_host,
                          entry ? entry->pw_name : NULL};

    struct buffer out = {0};
    for (const char *at = message->text; *at;) {
        size_t length;
        bool begins_word = at == message->text || !is_in_word(at[-1]);
        const char *mask = begins_word ? find_mask(at, &names, &length) : NULL;
        if (mask) {
            buffer_add_text(&out, mask);
            at += length;
        } else {
            buffer_add_char(&out, *at++);
        }
    }
    copy_text(message->text, sizeof message->text, buffer_text(&out));
    buffer_free(&out);
}
