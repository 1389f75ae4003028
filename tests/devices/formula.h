/* Compares a formula and its gradients, as the CPU runs them, with the plainest program for them. */
#ifndef TESTS_DEVICES_FORMULA_H
#define TESTS_DEVICES_FORMULA_H

#include "tests/devices/rig.h"

#include "core/compile/compile.h"
#include "core/composites/composites.h"
#include "devices/cpu/cpu.h"

/* A formula is built twice from the same random choices: once with the CPU's claims, and once with none. */
typedef struct formula {
    graph graph;
    rig *rig;
    int number; /* of the repeat */
    LIST(float) state;
    LIST(mr_tensor *) inputs;
    LIST(mr_tensor *) outputs; /* variables */
    program program;
    bool is_paired;   /* its values are -1, 0 and 1, whose sums bfloat16 holds exactly */
    bool is_absolute; /* its outputs may be all zeros but for rounding, so errors count against the largest or
                         1 */
} formula;

typedef mr_tensor *formula_fn(formula *self);

/* Its values lie within `scale` of `offset`. An input gets a gradient. */
mr_tensor *formula_variable(formula *self, mr_shape shape, float scale, float offset);
mr_tensor *formula_input(formula *self, mr_shape shape, float scale);

/* An input that the window fits, sometimes with zeros around it. It also chooses the padding. */
mr_tensor *formula_images(formula *self, window_request *request, int64_t channels, int64_t spare);

/* Makes it `is_paired`, for the kernels that multiply bfloat16. */
void formula_use_pairs(formula *self);

/* Layers, whose weights are inputs. */
mr_tensor *formula_normalize(formula *self, mr_tensor *x);
mr_tensor *formula_convolve(formula *self, mr_tensor *images, window_request request, int64_t filters,
                            int groups);

void formula_keep(formula *self, mr_tensor *value);

/* What a program may be expected to hold, besides a kernel of some operation. */
enum {
    A_CHAIN = OP_COUNT,
    A_CHAIN_IN_TURNS,
    AN_EPILOGUE,
    A_PAIRED_KERNEL,
    JOINED_DEPTHWISE_GRADIENTS, /* in its plans */
};

/* Some of the claimed programs must have the instruction `expected`. */
void formula_check(fixture *test, formula_fn *describe, int repeats, int expected, double tolerance);

#endif
