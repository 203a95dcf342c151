/* Stands in for libFuzzer in ordinary builds: runs a target once on each file that is named. */
#include "fuzz.h"

#include "base/files.h"
#include "base/units.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct buffer input = {0};
        struct error err;
        if (read_file(argv[i], MIB, &input, &err) < 0) {
            fprintf(stderr, "%s\n", err.text);
            return 1;
        }
        fprintf(stderr, "%s\n", argv[i]);
        LLVMFuzzerTestOneInput((const uint8_t *)buffer_text(&input), input.length);
        buffer_free(&input);
    }
    return argc < 2;
}
