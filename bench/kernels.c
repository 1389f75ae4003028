/* Times the CPU's hot kernels on one core, beside that core's measured peak.
 *
 * Usage: kernels [--bfloat16] [BATCH SIDE CHANNELS FILTERS SIZE STRIDE GROUPS]...
 * Without a layer, it takes those of the benchmark's networks and some awkward ones. A transposed convolution
 * is the input gradient of a plain one. */
#include "core/base/random.h"
#include "core/compile/compile.h"
#include "core/composites/composites.h"
#include "devices/cpu/cpu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct layer {
    int batch, side, channels, filters, size, stride, groups;
} layer;

static const layer usual_layers[] = {
    {1024, 1, 1024, 1024, 1, 1, 1}, {32, 1, 784, 32, 1, 1, 1},    {2560, 1, 64, 256, 1, 1, 1},
    {128, 26, 1, 32, 3, 1, 1},      {128, 11, 32, 64, 3, 1, 1},   {8, 224, 3, 64, 7, 2, 1},
    {8, 56, 64, 256, 1, 1, 1},      {8, 56, 256, 64, 1, 1, 1},    {8, 56, 64, 64, 3, 1, 1},
    {8, 56, 256, 512, 1, 2, 1},     {32, 28, 128, 128, 3, 1, 1},  {32, 14, 256, 256, 3, 1, 1},
    {32, 14, 1024, 256, 1, 1, 1},   {32, 7, 512, 512, 3, 1, 1},   {32, 7, 512, 2048, 1, 1, 1},
    {8, 64, 16, 96, 1, 1, 1},       {8, 32, 144, 24, 1, 1, 1},    {8, 32, 144, 144, 3, 1, 144},
    {8, 64, 96, 96, 3, 2, 96},      {32, 4, 960, 960, 3, 1, 960}, {1, 14, 256, 256, 3, 1, 1},
    {7, 35, 67, 93, 5, 1, 1},       {7, 35, 67, 93, 3, 2, 1},     {8, 28, 256, 256, 3, 1, 32},
    {8, 56, 128, 128, 3, 1, 32},    {8, 56, 256, 256, 3, 2, 32},  {8, 128, 16, 16, 3, 1, 1},
    {8, 64, 64, 32, 3, 1, 1},       {8, 128, 3, 16, 3, 1, 1},     {8, 128, 32, 3, 3, 1, 1},
    {32, 32, 6, 8, 5, 1, 1},        {8, 128, 16, 32, 2, 2, 1},    {8, 64, 3, 64, 4, 2, 1},
    {8, 32, 64, 128, 4, 2, 1},
};

enum {
    LAYER_WORDS = 7,
    PEAK_SUMS = 12, /* enough to hide the latency of a multiplication */
    PEAK_TURNS = 1 << 20,
};

/* The build lets the compiler fuse these multiplications and additions. */
#define DEFINE_PEAK_LOOP(name, lanes) \
    static float name(float factor) \
    { \
        typedef float vector __attribute__((vector_size(4 * (lanes)))); \
        vector sums[PEAK_SUMS]; \
        for (int i = 0; i < PEAK_SUMS; i++) \
            sums[i] = (vector){0} + factor * (float)i; \
        for (int turn = 0; turn < PEAK_TURNS; turn++) \
            _Pragma("GCC unroll 12") for (int i = 0; i < PEAK_SUMS; i++) sums[i] = \
                sums[i] * factor + factor; \
        for (int i = 1; i < PEAK_SUMS; i++) \
            sums[0] += sums[i]; \
        return sums[0][0] + sums[0][(lanes)-1]; \
    }

DEFINE_PEAK_LOOP(peak_loop_4, 4)
#if defined(__x86_64__)
__attribute__((target("avx2,fma"))) DEFINE_PEAK_LOOP(peak_loop_8, 8) __attribute__((target("avx512f")))
DEFINE_PEAK_LOOP(peak_loop_16, 16)
#else
#define peak_loop_8 peak_loop_4
#define peak_loop_16 peak_loop_4
#endif

    /* Leaves out the time that other programs take. */
    static double busy_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Operations per second. It drifts with the clock rate, so it is measured again for each layer. */
static double measure_peak(int lanes)
{
    float (*loop)(float) = lanes == 16 ? peak_loop_16 : lanes == 8 ? peak_loop_8 : peak_loop_4;
    volatile float factor = 0.5F;
    double best = INFINITY;
    for (int i = 0; i < 5; i++) {
        double start = busy_seconds();
        factor = loop(factor) / (4 * PEAK_SUMS);
        best = fmin(best, busy_seconds() - start);
    }
    return 2.0 * lanes * PEAK_SUMS * PEAK_TURNS / best;
}

/* It takes the room of float32, whatever its type. */
static mr_tensor *add_variable(graph *g, int64_t *size, mr_shape shape, mr_dtype dtype)
{
    mr_tensor *x = graph_typed_variable(g, SPACE_STATE, *size * (dtype == MR_FLOAT32 ? 1 : 2), shape, dtype);
    *size += (mr_shape_size(shape) / BUFFER_ALIGNMENT + 1) * BUFFER_ALIGNMENT;
    return x;
}

static void give_second_input(mr_tensor *self, mr_tensor *const *upstream, mr_tensor **gradients)
{
    (void)upstream;
    gradients[0] = self->inputs[1];
}

/* Pass 0 is the convolution, 1 the input's gradient and 2 the kernel's. Returns the operations it takes. */
static double build_pass(graph *g, int64_t *size, layer shape, int pass)
{
    mr_tensor *inputs[] = {
        add_variable(g, size, MR_SHAPE(shape.batch, shape.side, shape.side, shape.channels), g->precision),
        add_variable(g, size, MR_SHAPE(shape.size, shape.size, shape.channels / shape.groups, shape.filters),
                     g->precision),
    };
    window_request request = {.stride = {shape.stride, shape.stride}, .same = true};
    mr_tensor *results[3] = {op_convolution(inputs[0], inputs[1], request, shape.groups)};
    mr_tensor *upstream = add_variable(g, size, mr_tensor_shape(results[0]), g->precision);
    if (graph_gradients(op_with_gradient(give_second_input, TENSORS(results[0], upstream)), inputs, 2,
                        results + 1))
        graph_assign(add_variable(g, size, results[pass]->shape, MR_FLOAT32), results[pass]);
    return 2.0 * (double)tensor_size(results[0]) * (double)tensor_size(inputs[1]) / shape.filters;
}

static double best_seconds(device *cpu, const program *compiled, int64_t size)
{
    device_memory *spaces[SPACE_CONSTANT] = {
        [SPACE_STATE] = cpu_backend.allocate(cpu, size * sizeof(float)),
        [SPACE_ARENA] = cpu_backend.allocate(cpu, compiled->arena_bytes),
    };
    executable *ready = cpu_backend.compile(cpu, compiled);
    double best = INFINITY;
    if (!mr_error_code(cpu->context)) {
        random_stream draws = {0};
        for (int64_t i = 0; i < size; i++)
            ((float *)cpu_backend.host_address(spaces[SPACE_STATE]))[i] =
                (float)random_uniform(&draws) - 0.5F;
        double deadline = busy_seconds() + 0.05;
        for (int i = 0; i < 5 || busy_seconds() < deadline; i++) {
            double start = busy_seconds();
            cpu_backend.run(cpu, ready, WHOLE_PROGRAM, spaces, NULL);
            best = fmin(best, busy_seconds() - start);
        }
    }
    cpu_backend.discard(cpu, ready);
    cpu_backend.release(cpu, spaces[SPACE_STATE]);
    cpu_backend.release(cpu, spaces[SPACE_ARENA]);
    return best;
}

static void report(device *cpu, layer shape, mr_dtype precision)
{
    double peak = measure_peak(((cpu_device *)cpu)->kernels.lanes);
    printf("%5d %4d %8d %7d %4d %6d %6d %7.0f", shape.batch, shape.side, shape.channels, shape.filters,
           shape.size, shape.stride, shape.groups, peak / 1e9);
    for (int pass = 0; pass < 3; pass++) {
        graph g = {
            .memory = {.error = &cpu->context->error}, .abilities = cpu->abilities, .precision = precision};
        int64_t size = 0;
        double operations = build_pass(&g, &size, shape, pass);
        program compiled;
        if (program_compile(&compiled, &g)) {
            double seconds = best_seconds(cpu, &compiled, size);
            printf(" %9.3f ms %3.0f%%", 1e3 * seconds, 100 * operations / seconds / peak);
        }
        program_free(&compiled);
        arena_free(&g.memory);
    }
    printf("\n");
}

static bool read_layer(char **words, layer *given)
{
    int numbers[LAYER_WORDS];
    for (int i = 0; i < LAYER_WORDS; i++)
        if ((numbers[i] = (int)strtol(words[i], NULL, 10)) <= 0)
            return false;
    *given = (layer){numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5], numbers[6]};
    return given->channels % given->groups == 0 && given->filters % given->groups == 0;
}

int main(int argc, char **argv)
{
    bool is_narrow = argc > 1 && strcmp(argv[1], "--bfloat16") == 0;
    char **words = argv + 1 + is_narrow;
    int count = (argc - 1 - is_narrow) / LAYER_WORDS;
    layer given[COUNT_OF(usual_layers)];
    bool is_understood = (argc - 1 - is_narrow) % LAYER_WORDS == 0 && count <= (int)COUNT_OF(given);
    for (int i = 0; is_understood && i < count; i++)
        is_understood = read_layer(words + i * LAYER_WORDS, &given[i]);
    if (!is_understood) {
        fprintf(stderr,
                "usage: %s [--bfloat16] [BATCH SIDE CHANNELS FILTERS SIZE STRIDE GROUPS]...\n"
                "The groups must divide both the channels and the filters.\n",
                argv[0]);
        return 2;
    }

    mr_context *mr = mr_context_new(.threads = 1);
    device *cpu = mr ? cpu_backend.open(mr, 0) : NULL;
    device_description description;
    if (cpu && cpu_backend.describe(0, &description)) {
        printf("%s\nShares are of one core's float32 peak, and count a direct convolution's operations.\n\n",
               description.text);
        printf("batch side channels filters size stride groups GFLOP/s %17s %17s %17s\n", "forward",
               "input gradient", "kernel gradient");
        for (size_t i = 0; i < (count ? (size_t)count : COUNT_OF(usual_layers)) && !mr_error_code(mr); i++)
            report(cpu, count ? given[i] : usual_layers[i], is_narrow ? MR_BFLOAT16 : MR_FLOAT32);
    }
    cpu_backend.close(cpu);
    return mr_context_finish(mr);
}
