#include "model/devices.h"

#include <ctype.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"

static bool is_uuid(const char *entry)
{
    return skip_prefix(entry, "GPU-") || skip_prefix(entry, "MIG-");
}

/* A card's UUID names all its slices. A prefix that fits several devices names none. */
static gpuset match_uuid(const struct gpu *gpus, gpuset present, const char *entry)
{
    gpuset set = 0;
    const char *named = NULL;
    gpuset_each (g, present) {
        const struct gpu *gpu = &gpus[g];
        char old_form[2 * UUID_SIZE];
        snprintf(old_form, sizeof old_form, "MIG-%s/%d/%d", gpu->card_uuid, gpu->gpu_instance,
                 gpu->compute_instance);
        if (gpu->slice != UNKNOWN && streq(entry, old_form))
            return gpuset_of(g);
        const char *uuid = *entry == 'M' ? gpu->uuid : gpu->card_uuid;
        if (strncasecmp(uuid, entry, strlen(entry)) != 0)
            continue;
        if (named && !streq(named, uuid))
            return 0;
        named = uuid;
        set |= gpuset_of(g);
    }
    return set;
}

/* Returns the card that CUDA numbers `ordinal`. CUDA skips the cards that it cannot open. */
static gpuset match_ordinal(const struct gpu *gpus, gpuset present, long ordinal, bool by_bus)
{
    for (int place = 0; place < MAX_GPUS; place++) {
        gpuset card = 0;
        gpuset_each (g, present)
            if ((by_bus ? gpus[g].index : gpus[g].cuda_rank) == place)
                card |= gpuset_of(g);
        if (card && ordinal-- == 0)
            return card;
    }
    return 0;
}

gpuset devices_visible(const struct gpu *gpus, gpuset present, const char *list, bool by_bus)
{
    if (!list)
        return present;
    gpuset visible = 0;
    bool by_uuid = is_uuid(list + strspn(list, " \t"));
    for (bool more = true; more;) {
        list += strspn(list, " \t");
        char entry[2 * UUID_SIZE];
        copy_text(entry, MIN(sizeof entry, strcspn(list, ", \t") + 1), list);
        gpuset named = 0;
        if (by_uuid && is_uuid(entry))
            named = match_uuid(gpus, present, entry);
        else if (!by_uuid && isdigit((unsigned char)entry[*entry == '+']))
            named = match_ordinal(gpus, present, strtol(entry, NULL, 10), by_bus);
        if (named & visible)
            return 0;
        visible |= named;
        list += strcspn(list, ",");
        more = named && *list++;
    }
    return visible;
}

static gpuset match_label(const struct gpu *gpus, gpuset present, const char *entry)
{
    gpuset set = 0;
    gpuset_each (g, present) {
        struct label label = gpu_label(&gpus[g]);
        const char *rest = skip_prefix(label.text, entry);
        if (rest && (!*rest || *rest == ':'))
            set |= gpuset_of(g);
    }
    return set;
}

int devices_parse(const struct gpu *gpus, gpuset present, const char *list, gpuset *set,
                  struct error *err)
{
    struct strings entries = {0};
    strings_split(&entries, list, ", ");
    const char *bad = entries.count ? NULL : list;
    *set = 0;
    for (size_t i = 0; !bad && i < entries.count; i++) {
        const char *entry = entries.items[i];
        gpuset named = (is_uuid(entry) ? match_uuid : match_label)(gpus, present, entry);
        if (!named)
            bad = entry;
        *set |= named;
    }
    if (bad) {
        struct buffer known = {0};
        devices_format(&known, gpus, present);
        refuse(err, "'%s' does not name one GPU; this machine has %s (see 'berth gpus')", bad,
               present ? buffer_text(&known) : "none");
        buffer_free(&known);
    }
    strings_free(&entries);
    return bad ? -1 : 0;
}

void devices_format(struct buffer *out, const struct gpu *gpus, gpuset set)
{
    gpuset_each (g, set)
        buffer_printf(out, "%s%s", g == gpuset_next(set, 0) ? "" : ",", gpu_label(&gpus[g]).text);
}
