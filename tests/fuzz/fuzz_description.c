/* The input is a batch's description, as the daemon gets it from a client or from the store. */
#include "batch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err = {0};
    json_t *description = json_read((const char *)data, size, NULL);
    struct trials *trials = trials_create(description, &err);
    if (trials) {
        trials_destroy(trials);
        check_batch(description, &err);
    } else {
        require(*err.text);
        json_decref(description);
    }
    return 0;
}
