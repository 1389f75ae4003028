/* To be filled in. */
#include "tests/fuzz/targets.h"

bool fuzz_safetensors(const fuzz_input *input)
{
    return fuzz_succeeded(input);
}
