/* libFuzzer's way in. The environment variable FUZZ_TARGET names the target. */
#include "fuzz.h"

#include <stdio.h>

static const struct target *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    const char *name = getenv("FUZZ_TARGET");
    for (const struct target *const *list = target_lists; name && *list; list++)
        for (chosen = *list; chosen->name; chosen++)
            if (!strcmp(chosen->name, name))
                return 0;
    fputs("ERROR: FUZZ_TARGET must name a folder in tests/fuzz/seeds\n", stderr);
    exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    run_target(chosen, bytes, length);
    return 0;
}
