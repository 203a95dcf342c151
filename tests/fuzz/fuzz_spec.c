/* The description of a simulated machine, whose numbers the simulator goes on to use as indices. */
#include "fuzz.h"

#include "sim/spec.h"

static void check_card(const struct spec *spec, int index)
{
    const struct card *card = &spec->cards[index];
    require(card->total > DRIVER_RESERVE && card->linger >= 0);
    require(card->link_count <= MAX_LINKS && card->slice_count <= MAX_SLICES);
    for (int link = 0; link < card->link_count; link++)
        require(card->links[link] >= SWITCH && card->links[link] < spec->card_count);

    uint64_t left = card->total;
    for (int slice = 0; slice < card->slice_count; slice++) {
        require(card->slices[slice] <= left);
        left -= card->slices[slice];
    }
    require(memchr(card->uuid.text, '\0', sizeof card->uuid.text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct spec spec;
    char message[512] = "", *text = fuzz_text(data, size);
    if (spec_parse(&spec, text, message, sizeof message) < 0) {
        require(*message);
        for (const char *c = message; *c; c++)
            require(*c >= ' ' && *c <= '~');
    } else {
        require(spec.card_count >= 1 && spec.card_count <= MAX_CARDS);
        require(spec.fastest >= 0 && spec.fastest < spec.card_count);
        require(spec.sharing >= MIN_SHARING && spec.sharing <= MAX_SHARING);
        require(spec.noise_percent >= 0 && spec.noise_percent <= MAX_NOISE_PERCENT);
        require(spec.sampling_period >= MIN_SAMPLING_PERIOD &&
                spec.sampling_period <= MAX_SAMPLING_PERIOD);
        require(spec.xid_count <= MAX_XIDS);
        for (int i = 0; i < spec.xid_count; i++)
            require(spec.xids[i].card >= 0 && spec.xids[i].card < spec.card_count);
        for (int i = 0; i < spec.card_count; i++)
            check_card(&spec, i);
    }
    free(text);
    return 0;
}
