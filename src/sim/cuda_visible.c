/* Decides which GPUs a process sees, and in what order. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim/cuda_core.h"

/* CUDA shows a card in MIG mode as its first slice. */
static struct unit first_unit(int card)
{
    return (struct unit){card, sim_state.cards[card].slice_count ? 0 : WHOLE};
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* CUDA skips cards that cannot be opened, so its numbering can differ from NVML's. */
static int list_cards(int cards[MAX_CARDS])
{
    const char *order = getenv("CUDA_DEVICE_ORDER");
    int first = order && strcmp(order, "PCI_BUS_ID") == 0 ? 0 : sim_state.fastest, count = 0;
    for (int i = 0; i < sim_state.card_count; i++) {
        int index = i == 0 ? first : i - (i <= first);
        const struct card *card = &sim_state.cards[index];
        if (!card->hidden && !card->denied && !card->lost)
            cards[count++] = index;
    }
    return count;
}

static bool has_name(struct unit unit, const char *name)
{
    if (starts_with(unit_uuid(&sim_state, unit).text, name))
        return true;
    char old_form[80];
    snprintf(old_form, sizeof old_form, "MIG-%s/%u/0", sim_state.cards[unit.card].uuid.text,
             unit_gpu_instance(unit));
    return unit.slice != WHOLE && strcmp(old_form, name) == 0;
}

static bool find_by_name(const int *cards, int count, const char *name, struct unit *found)
{
    int matches = 0;
    for (int i = 0; i < count; i++) {
        int slices = sim_state.cards[cards[i]].slice_count;
        for (struct unit unit = {cards[i], WHOLE}; unit.slice < slices; unit.slice++) {
            if (has_name(unit, name)) {
                *found = unit.slice == WHOLE ? first_unit(unit.card) : unit;
                matches++;
            }
        }
    }
    return matches == 1;
}

static bool find_by_index(const int *cards, int count, const char *entry, struct unit *found)
{
    long index = isdigit((unsigned char)*entry) ? strtol(entry, NULL, 10) : count;
    if (index >= count)
        return false;
    *found = first_unit(cards[index]);
    return true;
}

int list_visible(struct unit *visible)
{
    int cards[MAX_CARDS], card_count = list_cards(cards), count = 0;
    const char *next = getenv("CUDA_VISIBLE_DEVICES");
    if (!next) {
        for (; count < card_count; count++)
            visible[count] = first_unit(cards[count]);
        return count;
    }

    bool by_index = isdigit((unsigned char)next[strspn(next, " ")]);
    for (; *next && count < MAX_CARDS; next += *next == ',') {
        char entry[80];
        next += strspn(next, " ");
        snprintf(entry, sizeof entry, "%.*s", (int)strcspn(next, ", "), next);
        next += strcspn(next, ",");

        struct unit unit;
        bool is_name = starts_with(entry, "GPU-") || starts_with(entry, "MIG-");
        if (by_index ? !find_by_index(cards, card_count, entry, &unit)
                     : !is_name || !find_by_name(cards, card_count, entry, &unit))
            break;
        for (int i = 0; i < count; i++)
            if (visible[i].card == unit.card && visible[i].slice == unit.slice)
                return 0;
        visible[count++] = unit;
    }
    return count;
}
