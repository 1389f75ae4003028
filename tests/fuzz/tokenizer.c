/* To be filled in. */
#include "tests/fuzz/targets.h"

bool fuzz_tokenizer(const fuzz_input *input)
{
    return fuzz_succeeded(input);
}
