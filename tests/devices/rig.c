/* Runs programs on the CPU with every instruction set and several numbers of threads. */
#include "tests/devices/rig.h"

#include "devices/cpu/executable.h"

#include <stdlib.h>
#include <string.h>

extern const kernel_set kernels_emulated_avx512, kernels_emulated_avx2;
extern const pair_kernels pairs_emulated_avx512_bf16;
extern const inner_kernels inner_emulated_avx512;

#if defined(__x86_64__)
#define NATIVE_INNER_KERNELS (&inner_avx512)
#else
#define NATIVE_INNER_KERNELS NULL
#endif

rig rig_open(fixture *test)
{
    static const kernel_set *const emulations[RIG_SETS] = {&kernels_emulated_avx512, &kernels_emulated_avx2};
    static const char *const sets[RIG_SETS] = {"avx512_bf16", "avx2", "portable"};
    static const int threads[RIG_THREAD_COUNTS] = {1, 2, IS_SANITIZED ? 5 : 40};
    rig self = {.random = {.key = 1}};
    for (int i = 0; i < RIG_THREAD_COUNTS; i++) {
        self.contexts[i] = fixture_context(test, threads[i], 0);
        for (int set = 0; set < RIG_SETS; set++) {
            setenv("MILLRACE_ISA", sets[set], 1);
            self.devices[set][i] = cpu_backend.open(self.contexts[i], 0);
            assert_ok(self.contexts[i]);
            kernel_set *kernels = &((cpu_device *)self.devices[set][i])->kernels;
            self.is_emulated[set] =
                emulations[set] && (kernels->lanes != emulations[set]->lanes || getenv("MILLRACE_EMULATE"));
            if (self.is_emulated[set])
                *kernels = *emulations[set];
            if (set == RIG_PAIRED_SET && !kernels->pairs)
                kernels->pairs = &pairs_emulated_avx512_bf16;
            if (set == RIG_INNER_SET)
                kernels->inner = self.is_emulated[set] ? &inner_emulated_avx512 : NATIVE_INNER_KERNELS;
        }
    }
    unsetenv("MILLRACE_ISA");
    return self;
}

void rig_close(rig *self)
{
    for (int i = 0; i < RIG_THREAD_COUNTS; i++) {
        for (int set = 0; set < RIG_SETS; set++)
            cpu_backend.close(self->devices[set][i]);
        assert_int_equal(mr_context_finish(self->contexts[i]), 0);
    }
}

void rig_use_direct_products(rig *self)
{
    for (int i = 0; i < RIG_THREAD_COUNTS; i++)
        ((cpu_device *)self->devices[RIG_INNER_SET][i])->kernels.inner = NULL;
}

int64_t rig_between(rig *self, int64_t least, int64_t most)
{
    return least + (int64_t)random_below(&self->random, most - least + 1);
}

/* Scratch memory and the arena start as NaN, so that nothing can rely on their contents. */
static float *run_on(device *target, arena *memory, const program *source, const float *state, size_t size,
                     bool is_alone)
{
    device_memory *spaces[SPACE_CONSTANT] = {
        [SPACE_STATE] = cpu_backend.allocate(target, size * sizeof(float)),
        [SPACE_ARENA] = cpu_backend.allocate(target, source->arena_bytes),
    };
    executable *compiled = cpu_backend.compile(target, source);
    float *result = arena_allocate(memory, size, sizeof(float));
    assert_ok(target->context);
    cpu_device *cpu = (cpu_device *)target;
    compiled->was_brief = cpu->trials.runs_alone = is_alone;
    memset(cpu->scratch, 0xff, cpu->scratch_size * sizeof(float));
    memset(cpu_backend.host_address(spaces[SPACE_ARENA]), 0xff,
           source->arena_bytes / sizeof(float) * sizeof(float));
    assert_true(cpu_backend.write(target, spaces[SPACE_STATE], 0, state, size * sizeof(float)));
    assert_true(cpu_backend.run(target, compiled, WHOLE_PROGRAM, spaces, NULL));
    assert_true(cpu_backend.read(target, result, spaces[SPACE_STATE], 0, size * sizeof(float)));
    cpu_backend.discard(target, compiled);
    cpu_backend.release(target, spaces[SPACE_STATE]);
    cpu_backend.release(target, spaces[SPACE_ARENA]);
    memory_free(cpu->scratch);
    cpu->scratch = NULL;
    return result;
}

float *rig_run(rig *self, arena *memory, int set, const program *source, const float *state, size_t size)
{
    float *first = run_on(self->devices[set][0], memory, source, state, size, false);
    for (int i = IS_SANITIZED ? RIG_THREAD_COUNTS - 1 : 1; i < RIG_THREAD_COUNTS && !self->is_emulated[set];
         i++)
        assert_true(memcmp(run_on(self->devices[set][i], memory, source, state, size, false), first,
                           size * sizeof(float)) == 0);
    /* A plan for many threads may be left to one: see trials.h. The fastest set is enough to show that. */
    if (!self->is_emulated[set] && (set == 0 || self->is_emulated[set - 1]))
        assert_true(
            memcmp(run_on(self->devices[set][RIG_THREAD_COUNTS - 1], memory, source, state, size, true),
                   first, size * sizeof(float)) == 0);
    return first;
}
