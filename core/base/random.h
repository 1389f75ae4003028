/* Counter-based random numbers: a draw is a pure function of a key and a position, so no state is saved.
 * Checkpoints rely on these formulas: changing one changes how a stored run continues. */
#ifndef CORE_BASE_RANDOM_H
#define CORE_BASE_RANDOM_H

#include <math.h>
#include <stdint.h>

/* The first thing mixed into a context's seed, so that the uses of it are independent. */
enum {
    RANDOM_FOR_WEIGHTS = 1,
    RANDOM_FOR_STEPS,
    RANDOM_FOR_INPUT,
    RANDOM_FOR_INFERENCE,
    RANDOM_FOR_ADAPTERS,
};

/* Derives a new key, or 64 random bits, from a key and a number. The mixing is SplitMix64's. */
static inline uint64_t random_mix(uint64_t key, uint64_t number)
{
    uint64_t bits = key + 0x9e3779b97f4a7c15U * (number + 1);
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* Successive draws under one key: `random_stream stream = {.key = key}`. */
typedef struct random_stream {
    uint64_t key, position;
} random_stream;

static inline uint64_t random_bits(random_stream *stream)
{
    return random_mix(stream->key, stream->position++);
}

/* In [0, 1). */
static inline double random_uniform(random_stream *stream)
{
    return (double)(random_bits(stream) >> 11) * 0x1p-53;
}

/* In [0, limit). The bias is negligible for limits far below 2^64. */
static inline uint64_t random_below(random_stream *stream, uint64_t limit)
{
    return random_bits(stream) % limit;
}

/* With mean 0 and deviation 1. */
static inline double random_normal(random_stream *stream)
{
    double radius = sqrt(-2 * log(1 - random_uniform(stream)));
    return radius * cos(2 * M_PI * random_uniform(stream));
}

#endif
