/* Compares a formula and its gradients, as the CPU runs them, with the plainest program for them. */
#include "tests/devices/formula.h"

#include "devices/cpu/executable.h"

#include <math.h>

mr_tensor *formula_variable(formula *self, mr_shape shape, float scale, float offset)
{
    mr_tensor *x = graph_variable(&self->graph, SPACE_STATE, (int64_t)self->state.count, shape);
    size_t end = self->state.count + mr_shape_size(shape);
    assert_true(
        arena_reserve(&self->graph.memory, &self->state.items, &self->state.capacity, end, sizeof(float)));
    while (self->state.count < end)
        self->state.items[self->state.count++] =
            offset + scale * (2 * random_uniform(&self->rig->random) - 1);
    return x;
}

mr_tensor *formula_input(formula *self, mr_shape shape, float scale)
{
    mr_tensor *x = formula_variable(self, shape, scale, 0);
    assert_true(LIST_PUSH(&self->graph.memory, &self->inputs, x));
    return x;
}

void formula_keep(formula *self, mr_tensor *value)
{
    assert_string_equal(self->graph.memory.error->message, "");
    mr_tensor *home = formula_variable(self, value->shape, 0, 0);
    assert_true(graph_assign(home, value) && LIST_PUSH(&self->graph.memory, &self->outputs, home));
}

static void build(formula *self, formula_fn *describe)
{
    mr_tensor *result = describe(self);
    formula_keep(self, result);
    mr_tensor *gradients[16];
    mr_tensor *loss = mr_op_multiply(result, formula_variable(self, result->shape, 1, 0));
    assert_true(graph_gradients(loss, self->inputs.items, self->inputs.count, gradients));
    for (size_t i = 0; i < self->inputs.count; i++)
        formula_keep(self, gradients[i]);
    assert_true(program_compile(&self->program, &self->graph));
    for (size_t i = 0; self->is_paired && i < self->state.count; i++)
        self->state.items[i] = fmodf(roundf(1000 * self->state.items[i]), 2);
}

static size_t count_instructions(const program *compiled, int expected)
{
    size_t count = 0;
    for (size_t i = 0; i < compiled->instructions.count; i++) {
        const instruction *kernel = &compiled->instructions.items[i];
        count += expected == A_CHAIN ? kernel->block.kind == BLOCK_CHAIN
                 : expected == A_CHAIN_IN_TURNS
                     ? kernel->block.kind == BLOCK_CHAIN && kernel->block.groups == 1
                 : expected == AN_EPILOGUE ? kernel->block.kind == BLOCK_EPILOGUE
                 : expected == A_PAIRED_KERNEL
                     ? kernel->op > OP_REDUCE && instruction_inputs(compiled, kernel)->dtype == MR_BFLOAT16
                     : (int)kernel->op == expected;
    }
    return count;
}

static size_t count_joined_gradients(device *cpu, const program *compiled)
{
    executable *planned = cpu_compile(cpu, compiled);
    assert_non_null(planned);
    size_t count = 0;
    for (size_t i = 0; i < compiled->instructions.count; i++)
        count += compiled->instructions.items[i].op == OP_CONVOLUTION_KERNEL_GRADIENT &&
                 planned->plans[i].followers;
    cpu_discard(cpu, planned);
    return count;
}

static void assert_near(const float *got, const float *expected, int64_t count, double tolerance)
{
    double largest = 1;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, fabsf(expected[i]));
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(got[i] - expected[i]) <= tolerance * largest))
            fail_msg("value %d is %.9g, expected %.9g", (int)i, got[i], expected[i]);
}

void formula_check(fixture *test, formula_fn *describe, int repeats, int expected, double tolerance)
{
    rig devices = rig_open(test);
    size_t seen = 0;
    for (int i = 0; i < repeats; i++) {
        formula both[2];
        for (int claims = 0; claims < 2; claims++) {
            devices.random = (random_stream){.key = i};
            both[claims] = (formula){
                .graph = {{.error = &test->error}, .abilities = claims ? &cpu_abilities : NULL}, &devices, i};
            build(&both[claims], describe);
        }
        seen += expected == JOINED_DEPTHWISE_GRADIENTS
                    ? count_joined_gradients(devices.devices[0][0], &both[1].program)
                    : count_instructions(&both[1].program, expected);
        arena *memory = &both[0].graph.memory;
        const float *defined = rig_run(&devices, memory, RIG_SETS - 1, &both[0].program, both[0].state.items,
                                       both[0].state.count);
        for (int set = 0; set < (both[1].is_paired ? RIG_PAIRED_SET + 1 : RIG_SETS); set++) {
            const float *got =
                rig_run(&devices, memory, set, &both[1].program, both[1].state.items, both[1].state.count);
            for (size_t j = 0; j < both[0].outputs.count; j++) {
                const mr_tensor *output = both[0].outputs.items[j];
                int64_t start = output->variable.offset;
                if (both[0].is_absolute)
                    assert_near(got + start, defined + start, tensor_size(output), tolerance);
                else
                    assert_close(got + start, defined + start, tensor_size(output), tolerance);
            }
        }
        for (int claims = 0; claims < 2; claims++) {
            program_free(&both[claims].program);
            arena_free(&both[claims].graph.memory);
        }
    }
    assert_true(seen > 0);
    rig_close(&devices);
}

mr_tensor *formula_normalize(formula *self, mr_tensor *x)
{
    mr_tensor *gamma = mr_op_affine(formula_input(self, MR_SHAPE(tensor_dim(x, -1)), 0.3F), 1, 1);
    batch_norm result = op_batch_norm(x, gamma, formula_input(self, MR_SHAPE(tensor_dim(x, -1)), 0.3F), 1e-3);
    formula_keep(self, result.variance);
    return result.output;
}

mr_tensor *formula_convolve(formula *self, mr_tensor *images, window_request request, int64_t filters,
                            int groups)
{
    mr_shape kernel = MR_SHAPE(request.size[0], request.size[1], tensor_dim(images, 3) / groups, filters);
    return op_convolution(images, formula_input(self, kernel, sqrtf(3.0F * filters / mr_shape_size(kernel))),
                          request, groups);
}

mr_tensor *formula_images(formula *self, window_request *request, int64_t channels, int64_t spare)
{
    mr_shape shape = MR_SHAPE(rig_between(self->rig, 1, 3), 0, 0, channels);
    request->same = rig_between(self->rig, 0, 1);
    for (int axis = 0; axis < 2; axis++)
        shape.dims[axis + 1] = 1 + rig_between(self->rig, 0, spare) +
                               (request->same ? 0 : (request->size[axis] - 1) * request->dilation[axis]);
    mr_tensor *images = formula_input(self, shape, 1);
    for (int axis = 1; axis <= 2 && !rig_between(self->rig, 0, 2); axis++) {
        int64_t before = rig_between(self->rig, 0, 4);
        images = mr_op_pad(images, axis, before, rig_between(self->rig, 0, 2));
    }
    return images;
}

void formula_use_pairs(formula *self)
{
    self->is_paired = true;
    if (!self->graph.abilities)
        return;
    self->graph.abilities = &cpu_abilities_with_pairs;
    self->graph.precision = MR_BFLOAT16;
}
