/* Changes to a JSON document that leave it well formed, so that they reach the code behind the parser. */
#ifndef TESTS_FUZZ_JSON_MUTATION_H
#define TESTS_FUZZ_JSON_MUTATION_H

#include <stddef.h>
#include <stdint.h>

/* Changes one value in place. Returns the new size, or 0 if the bytes are no JSON or there is no room. */
size_t json_mutate(uint8_t *bytes, size_t size, size_t capacity, uint64_t seed);

#endif
