/* libFuzzer's entry points. FUZZ_TARGET names the target, and FUZZ_FOLDER is where it may write. */
#include "core/base/text/text.h"
#include "tests/fuzz/json_mutation.h"
#include "tests/fuzz/targets.h"

#include <stdio.h>
#include <stdlib.h>

/* NOLINTBEGIN(readability-identifier-naming): libFuzzer chooses these names */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

static const fuzz_target *chosen_target(void)
{
    const fuzz_target *target = fuzz_targets;
    while (target->name && !text_equal(target->name, getenv("FUZZ_TARGET")))
        target++;
    if (target->name && getenv("FUZZ_FOLDER"))
        return target;
    fprintf(stderr, "error: there is no such target; run scripts/fuzz\n");
    _Exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_run(chosen_target(), getenv("FUZZ_FOLDER"), bytes, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    size_t changed = chosen_target()->is_json && seed % 4 ? json_mutate(bytes, size, capacity, seed) : 0;
    return changed ? changed : LLVMFuzzerMutate(bytes, size, capacity);
}
/* NOLINTEND(readability-identifier-naming) */
