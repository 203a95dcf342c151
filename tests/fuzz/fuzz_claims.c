/* The text of /proc/net/unix, where any user can put any name. */
#include "fuzz.h"

#include "base/units.h"
#include "model/claim.h"

/* Lists the claims as the kernel would, had they been published. */
static char *list_claims(const struct claim *claims, size_t count)
{
    struct buffer listing = {0};
    json_t *names = json_array();
    for (size_t i = 0; i < count; i++) {
        claim_add_name(names, &claims[i]);
        buffer_printf(&listing, "0: @%s0\n", text_of(json_array_get(names, i)));
    }
    json_decref(names);
    return buffer_take(&listing);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t count, count_again;
    char *text = fuzz_text(data, size);
    struct claim *claims = claims_parse(text, &count);
    require(count <= MAX_CLAIMS);
    for (const struct claim *claim = claims; count && claim < claims + count; claim++) {
        require(claim->pid >= 0);
        require(claim->kind == CLAIM_WHOLE || claim->kind == CLAIM_WAIT ||
                (claim->kind == CLAIM_SHARE && claim->amount <= INT64_MAX / MIB / MAX_CLAIMS));
    }

    char *listing = list_claims(claims, count);
    struct claim *again = claims_parse(listing, &count_again);
    char *listing_again = list_claims(again, count_again);
    require(streq(listing, listing_again));
    free(listing_again);
    free(again);
    free(listing);
    free(claims);
    free(text);
    return 0;
}
