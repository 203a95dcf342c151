#include "sim/spec.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "driver/nvml.h"
#include "sim/scan.h"
#include "sim/settings.h"

struct parser {
    struct spec *spec;
    char item[256];
    char *message;
    size_t size;
};

__attribute__((format(printf, 2, 3))) static int reject(struct parser *parser, const char *format,
                                                        ...)
{
    char cure[320];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cure, sizeof cure, format, arguments);
    va_end(arguments);
    for (char *next = parser->item; *next; next++)
        if (*next < ' ' || *next > '~')
            *next = '?';
    snprintf(parser->message, parser->size, "cannot simulate '%.60s': %s", parser->item, cure);
    return -1;
}

/* The multiplier is odd, so different seeds differ in their first eight digits. */
static struct uuid make_uuid(const char *kind, uint32_t seed)
{
    struct uuid uuid;
    uint32_t head = (seed + 1) * UINT32_C(0x9e3779b1);
    snprintf(uuid.text, sizeof uuid.text, "%.3s-%08" PRIx32 "-51b0-4be4-a7b0-%012" PRIx32, kind,
             head, seed);
    return uuid;
}

static int add_cards(struct parser *parser)
{
    struct spec *spec = parser->spec;
    const char *next = parser->item;
    unsigned count;
    uint64_t total;
    if (!scan_number(&next, 10, UINT32_MAX, &count) || !scan_word(&next, "x")) {
        next = parser->item;
        count = 1;
    }
    if (!scan_size(&next, &total) || *next || count == 0)
        return reject(parser, "give a count and a size with its unit, such as 4x24G");
    if (total < GIB)
        return reject(parser, "a card needs at least 1G");
    if (count > (unsigned)(MAX_CARDS - spec->card_count))
        return reject(parser, "there is room for %d cards; ask for fewer", MAX_CARDS);
    while (count--) {
        int index = spec->card_count++;
        spec->cards[index] = (struct card){
            .uuid = make_uuid("GPU", index),
            .bus = {.domain = 0x51b0, .bus = 1 + index}, /* no real machine uses this domain */
            .total = total,
        };
    }
    return 0;
}

static void split_between_sockets(struct spec *spec)
{
    int half = (spec->card_count + 1) / 2;
    for (int i = 0; i < spec->card_count; i++)
        for (int j = 0; j < spec->card_count; j++)
            spec->cards[i].ancestors[j] = i == j                     ? NVML_TOPOLOGY_INTERNAL
                                          : (i < half) == (j < half) ? NVML_TOPOLOGY_NODE
                                                                     : NVML_TOPOLOGY_SYSTEM;
}

static int reject_name(struct parser *parser)
{
    char names[280] = "";
    for (const struct setting *setting = settings; setting->name; setting++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", *names ? ", " : "",
                 setting->name);
    return reject(parser, "no such setting; use one of %s", names);
}

static int apply_setting(struct parser *parser)
{
    struct spec *spec = parser->spec;
    const struct setting *setting = settings;
    const char *value = parser->item;
    while (!scan_word(&value, setting->name) || !scan_word(&value, "=")) {
        value = parser->item;
        if (!(++setting)->name)
            return reject_name(parser);
    }

    unsigned first = 0, last = 0;
    if (setting->per_card) {
        last = spec->card_count - 1;
        if (scan_number(&value, 10, last, &first))
            last = first;
        else if (!scan_word(&value, "all"))
            return reject(parser, "name a GPU from 0 to %u, or all, as in %s", last,
                          setting->example);
    }
    for (unsigned i = first; i <= last; i++) {
        const char *rest = value;
        if (!setting->apply(spec, setting->per_card ? &spec->cards[i] : NULL, &rest) || *rest)
            return reject(parser, "write it as %s", setting->example);
    }
    return 0;
}

static int parse_items(struct parser *parser, const char *text, bool settings_pass)
{
    static const char separators[] = ", \t\r\n";
    while (*(text += strspn(text, separators))) {
        int length = strcspn(text, separators);
        if (snprintf(parser->item, sizeof parser->item, "%.*s", length, text) >=
            (int)sizeof parser->item)
            return reject(parser, "it is too long; put commas between items");
        text += length;
        bool is_setting = strchr(parser->item, '=');
        if (is_setting == settings_pass && (is_setting ? apply_setting : add_cards)(parser) < 0)
            return -1;
    }
    return 0;
}

int spec_parse(struct spec *spec, const char *text, char *message, size_t size)
{
    struct parser parser = {.spec = spec, .message = message, .size = size};
    memset(spec, 0, offsetof(struct spec, cards));
    spec->context_size = 400 * MIB;
    spec->capability_major = 8;
    spec->sharing = TYPICAL_SHARING;
    spec->sampling_period = SECOND / 6;
    if (parse_items(&parser, text, false) < 0)
        return -1;
    if (spec->card_count == 0)
        return reject(&parser, "it has no cards; start with some, such as 4x24G");
    split_between_sockets(spec);
    return parse_items(&parser, text, true);
}

struct uuid unit_uuid(const struct spec *spec, struct unit unit)
{
    if (unit.slice == WHOLE)
        return spec->cards[unit.card].uuid;
    return make_uuid("MIG", (unit.slice + 1) * MAX_CARDS + unit.card);
}

uint64_t unit_total(const struct spec *spec, struct unit unit)
{
    const struct card *card = &spec->cards[unit.card];
    return unit.slice == WHOLE ? card->total : card->slices[unit.slice];
}

void unit_name(const struct spec *spec, struct unit unit, char *name, size_t size)
{
    uint64_t card = spec->cards[unit.card].total / GIB;
    if (unit.slice == WHOLE)
        snprintf(name, size, "Simulated GPU %" PRIu64 "GB", card);
    else
        snprintf(name, size, "Simulated GPU %" PRIu64 "GB MIG %" PRIu64 "gb", card,
                 unit_total(spec, unit) / GIB);
}

uint64_t unit_reserve(struct unit unit)
{
    return unit.slice == WHOLE ? DRIVER_RESERVE : 0;
}

uint64_t unit_foreign_bytes(const struct spec *spec, struct unit unit)
{
    return unit.slice <= 0 ? spec->cards[unit.card].foreign_bytes : 0;
}

uint64_t unit_mps_server(const struct spec *spec, struct unit unit)
{
    return spec->cards[unit.card].mps ? MPS_SERVER_SIZE : 0;
}

unsigned unit_gpu_instance(struct unit unit)
{
    return unit.slice + 1;
}
