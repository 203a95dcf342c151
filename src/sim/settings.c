#include "sim/settings.h"

#include <ctype.h>
#include <string.h>

#include "driver/nvml.h"
#include "sim/scan.h"

/* All the setters share one signature, and few use every parameter. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static bool scan_other_card(struct spec *spec, const struct card *card, const char **value,
                            struct card **other)
{
    unsigned index;
    if (!scan_word(value, ":") || !scan_number(value, 10, spec->card_count - 1, &index))
        return false;
    *other = &spec->cards[index];
    return *other != card;
}

static bool set_mig(struct spec *spec, struct card *card, const char **value)
{
    uint64_t left = card->total, size;
    card->slice_count = 0;
    while (scan_word(value, card->slice_count ? "+" : ":")) {
        if (card->slice_count == MAX_SLICES || !scan_size(value, &size) || !size || size > left)
            return false;
        card->slices[card->slice_count++] = size;
        left -= size;
    }
    return card->slice_count > 0;
}

static bool set_foreign_process(struct spec *spec, struct card *card, const char **value)
{
    return scan_word(value, ":") && scan_size(value, &card->foreign_bytes) &&
           card->foreign_bytes <= card->total;
}

static bool set_mode(struct spec *spec, struct card *card, const char **value)
{
    if (scan_word(value, ":exclusive"))
        card->mode = NVML_COMPUTEMODE_EXCLUSIVE_PROCESS;
    else if (scan_word(value, ":prohibited"))
        card->mode = NVML_COMPUTEMODE_PROHIBITED;
    else if (scan_word(value, ":default"))
        card->mode = NVML_COMPUTEMODE_DEFAULT;
    else
        return false;
    return true;
}

static bool set_lost(struct spec *spec, struct card *card, const char **value)
{
    return card->lost = true;
}

static bool set_denied(struct spec *spec, struct card *card, const char **value)
{
    return card->denied = true;
}

static bool set_hidden(struct spec *spec, struct card *card, const char **value)
{
    return card->hidden = true;
}

static bool set_mps(struct spec *spec, struct card *card, const char **value)
{
    return card->mps = true;
}

static bool set_numa(struct spec *spec, struct card *card, const char **value)
{
    card->numa_node = true;
    return scan_word(value, ":") && scan_size(value, &card->stale) && card->stale <= card->total;
}

static bool set_fastest(struct spec *spec, struct card *card, const char **value)
{
    spec->fastest = card - spec->cards;
    return true;
}

static bool set_linger(struct spec *spec, struct card *card, const char **value)
{
    return scan_word(value, ":") && scan_duration(value, &card->linger);
}

static bool set_xid(struct spec *spec, struct card *card, const char **value)
{
    unsigned number;
    if (spec->xid_count == MAX_XIDS || !scan_word(value, ":") ||
        !scan_number(value, 10, 999, &number))
        return false;
    spec->xids[spec->xid_count++] = (struct xid){card - spec->cards, number};
    return true;
}

static bool set_bus(struct spec *spec, struct card *card, const char **value)
{
    return scan_word(value, ":") && scan_number(value, 16, 0xffff, &card->bus.domain) &&
           scan_word(value, ":") && scan_number(value, 16, 0xff, &card->bus.bus) &&
           scan_word(value, ":") && scan_number(value, 16, 0x1f, &card->bus.device) &&
           scan_word(value, ".0");
}

static bool set_cpus(struct spec *spec, struct card *card, const char **value)
{
    card->has_cpus = true;
    memset(card->cpus, 0, sizeof card->cpus);
    if (!scan_word(value, ":"))
        return false;
    for (bool more = **value; more; more = scan_word(value, "+")) {
        unsigned first, last;
        if (!scan_number(value, 10, MAX_CPUS - 1, &first))
            return false;
        last = first;
        if (scan_word(value, "-") && (!scan_number(value, 10, MAX_CPUS - 1, &last) || last < first))
            return false;
        for (unsigned cpu = first; cpu <= last; cpu++)
            card->cpus[cpu / 8] |= 1 << cpu % 8;
    }
    return true;
}

static bool add_link(struct card *card, int far_end)
{
    if (card->link_count == MAX_LINKS)
        return false;
    card->links[card->link_count++] = far_end;
    return true;
}

static bool set_nvlink(struct spec *spec, struct card *card, const char **value)
{
    struct card *other;
    return scan_other_card(spec, card, value, &other) && add_link(card, other - spec->cards) &&
           add_link(other, card - spec->cards);
}

static bool set_nvswitch(struct spec *spec, struct card *card, const char **value)
{
    for (int i = 0; i < 6; i++)
        if (!add_link(card, SWITCH))
            return false;
    return true;
}

static bool set_ancestor(struct spec *spec, struct card *card, const char **value)
{
    struct card *other;
    unsigned level;
    if (!scan_other_card(spec, card, value, &other) || !scan_word(value, ":") ||
        !scan_number(value, 10, NVML_TOPOLOGY_SYSTEM, &level) || level % 10)
        return false;
    card->ancestors[other - spec->cards] = other->ancestors[card - spec->cards] = level;
    return true;
}

static bool set_uuid(struct spec *spec, struct card *card, const char **value)
{
    if (!scan_word(value, ":GPU-"))
        return false;
    char *text = card->uuid.text + strlen("GPU-");
    for (const char *form = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"; *form; form++, ++*value) {
        unsigned char next = **value;
        if (*form == 'x' ? !isxdigit(next) : next != '-')
            return false;
        *text++ = tolower(next);
    }
    return true;
}

static bool set_unsupported(struct spec *spec, struct card *card, const char **value)
{
    static const struct {
        const char *name;
        enum query query;
    } queries[] = {
        {"memory2", QUERY_MEMORY2},     {"memory", QUERY_MEMORY},
        {"processes", QUERY_PROCESSES}, {"utilization", QUERY_UTILIZATION},
        {"affinity", QUERY_AFFINITY},   {"topology", QUERY_TOPOLOGY},
    };
    do {
        size_t i = 0;
        while (!scan_word(value, queries[i].name))
            if (++i == COUNT_OF(queries))
                return false;
        spec->unsupported |= queries[i].query;
    } while (scan_word(value, "+"));
    return true;
}

static bool set_init(struct spec *spec, struct card *card, const char **value)
{
    unsigned code;
    if (!scan_number(value, 10, NVML_ERROR_UNKNOWN, &code))
        return false;
    spec->init_error = code;
    return true;
}

static bool scan_switch(const char **value, bool *on)
{
    *on = scan_word(value, "1");
    return *on || scan_word(value, "0");
}

static bool set_hang(struct spec *spec, struct card *card, const char **value)
{
    return scan_switch(value, &spec->hang);
}

static bool set_pids(struct spec *spec, struct card *card, const char **value)
{
    if (scan_word(value, "host"))
        spec->pids = PIDS_HOST;
    else if (scan_word(value, "one"))
        spec->pids = PIDS_ONE;
    else if (scan_word(value, "own"))
        spec->pids = PIDS_OWN;
    else
        return false;
    return true;
}

static bool set_capability(struct spec *spec, struct card *card, const char **value)
{
    return scan_number(value, 10, 99, &spec->capability_major) && scan_word(value, ".") &&
           scan_number(value, 10, 9, &spec->capability_minor);
}

static bool set_context(struct spec *spec, struct card *card, const char **value)
{
    return scan_size(value, &spec->context_size);
}

static bool set_sharing(struct spec *spec, struct card *card, const char **value)
{
    static const struct {
        const char *name;
        double sharing;
    } profiles[] = {
        {"friendly", 0.7}, {"typical", TYPICAL_SHARING}, {"hostile", 1.5}, {"collapse", 3}};
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        if (scan_word(value, profiles[i].name)) {
            spec->sharing = profiles[i].sharing;
            return true;
        }
    }
    return scan_real(value, &spec->sharing) && spec->sharing >= MIN_SHARING &&
           spec->sharing <= MAX_SHARING;
}

static bool set_unfair(struct spec *spec, struct card *card, const char **value)
{
    return scan_switch(value, &spec->unfair);
}

static bool set_noise(struct spec *spec, struct card *card, const char **value)
{
    if (!scan_real(value, &spec->noise_percent))
        return false;
    scan_word(value, "%");
    return spec->noise_percent <= MAX_NOISE_PERCENT;
}

static bool set_period(struct spec *spec, struct card *card, const char **value)
{
    return scan_duration(value, &spec->sampling_period) &&
           spec->sampling_period >= MIN_SAMPLING_PERIOD &&
           spec->sampling_period <= MAX_SAMPLING_PERIOD;
}

const struct setting settings[] = {
    {"mig", true, set_mig, "mig=0:10G+10G, with up to 7 slices that fit the card"},
    {"stranger", true, set_foreign_process, "stranger=0:20G, with a size that fits the card"},
    {"mode", true, set_mode, "mode=0:exclusive or mode=0:prohibited"},
    {"mps", true, set_mps, "mps=0"},
    {"numa", true, set_numa, "numa=0:20G, with a size that fits the card"},
    {"lost", true, set_lost, "lost=0"},
    {"denied", true, set_denied, "denied=0"},
    {"hidden", true, set_hidden, "hidden=0"},
    {"fastest", true, set_fastest, "fastest=1"},
    {"linger", true, set_linger, "linger=0:2s"},
    {"xid", true, set_xid, "xid=0:79"},
    {"bus", true, set_bus, "bus=0:0000:4e:00.0"},
    {"cpus", true, set_cpus, "cpus=0:0-3+8-11"},
    {"nvlink", true, set_nvlink, "nvlink=0:1, with up to 18 links a card"},
    {"nvswitch", true, set_nvswitch, "nvswitch=all, with up to 18 links a card"},
    {"ancestor", true, set_ancestor, "ancestor=0:1:10, with a level of 0, 10, ... 50"},
    {"uuid", true, set_uuid, "uuid=0:GPU-01234567-89ab-cdef-0123-456789abcdef"},
    {"unsupported", false, set_unsupported,
     "unsupported=memory+memory2+processes+utilization+affinity+topology"},
    {"init", false, set_init, "init=9"},
    {"hang", false, set_hang, "hang=1"},
    {"pids", false, set_pids, "pids=host or pids=one"},
    {"capability", false, set_capability, "capability=9.0"},
    {"context", false, set_context, "context=600M"},
    {"sharing", false, set_sharing,
     "sharing=friendly, typical, hostile, collapse or a number from 0.1 to 100"},
    {"unfair", false, set_unfair, "unfair=1"},
    {"noise", false, set_noise, "noise=10, with a percentage from 0 to 50"},
    {"period", false, set_period, "period=500ms, with a time from 10ms to 1s"},
    {NULL},
};
