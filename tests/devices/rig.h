/* Runs programs on the CPU with every instruction set and several numbers of threads. A set that the
 * processor lacks is emulated, as are both vector sets if MILLRACE_EMULATE is set. */
#ifndef TESTS_DEVICES_RIG_H
#define TESTS_DEVICES_RIG_H

#include "tests/support/support.h"

#include "core/base/random.h"
#include "devices/backend.h"

enum {
    RIG_SETS = 3,
    RIG_PAIRED_SET = 0, /* the one with bfloat16 instructions */
    RIG_INNER_SET = 0,  /* and with Winograd's inner product, whatever the processor would gain */
    RIG_THREAD_COUNTS = 3,
};

typedef struct rig {
    mr_context *contexts[RIG_THREAD_COUNTS];
    device *devices[RIG_SETS][RIG_THREAD_COUNTS];
    bool is_emulated[RIG_SETS]; /* and so slow that it runs only on one thread */
    random_stream random;
} rig;

rig rig_open(fixture *test);
void rig_close(rig *self);

/* Makes RIG_INNER_SET multiply as processors other than Zen 5 do. */
void rig_use_direct_products(rig *self);

/* A seeded number from `least` to `most`, and one of a list. */
int64_t rig_between(rig *self, int64_t least, int64_t most);
#define RIG_CHOOSE(self, ...) \
    ((int64_t[]){__VA_ARGS__})[rig_between(self, 0, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t) - 1)]

/* Runs a program on a copy of its SPACE_STATE, and returns that copy, which lasts as long as `memory`.
 * Every number of threads must give the same bytes. */
float *rig_run(rig *self, arena *memory, int set, const program *source, const float *state, size_t size);

#endif
