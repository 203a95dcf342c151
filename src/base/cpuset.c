#include "base/cpuset.h"

#include <limits.h>
#include <string.h>

int cpuset_next(const cpu_set_t *set, int from)
{
    enum { WORD_BITS = CHAR_BIT * sizeof(unsigned long) };
    while (from < CPU_SETSIZE) {
        unsigned long word;
        memcpy(&word, (const char *)set + from / WORD_BITS * sizeof word, sizeof word);
        if ((word >>= from % WORD_BITS))
            return from + __builtin_ctzl(word);
        from += WORD_BITS - from % WORD_BITS;
    }
    return -1;
}

cpu_set_t cpuset_and(const cpu_set_t *a, const cpu_set_t *b)
{
    cpu_set_t both;
    CPU_AND(&both, a, b);
    return both;
}

cpu_set_t cpuset_without(const cpu_set_t *a, const cpu_set_t *b)
{
    cpu_set_t rest = cpuset_and(a, b);
    CPU_XOR(&rest, &rest, a);
    return rest;
}

cpu_set_t cpuset_parse(const char *text)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    while (*text >= '0' && *text <= '9') {
        char *end;
        unsigned long first = strtoul(text, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &set);
        text = end + (*end == ',');
    }
    return set;
}

char *cpuset_format(const cpu_set_t *set)
{
    struct buffer out = {0};
    for (int first = cpuset_next(set, 0), last; first >= 0; first = cpuset_next(set, last + 1)) {
        last = first;
        while (cpuset_next(set, last + 1) == last + 1)
            last++;
        buffer_printf(&out, "%s%d", out.length ? "," : "", first);
        if (last > first)
            buffer_printf(&out, "-%d", last);
    }
    return buffer_take(&out);
}

json_t *json_cpuset(const cpu_set_t *set)
{
    return json_owned_text(cpuset_format(set));
}
