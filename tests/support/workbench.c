/* A graph that a test builds by hand, with the memory and the CPU device to run it. */
#include "tests/support/workbench.h"

#include "core/compile/compile.h"
#include "core/context/context.h"
#include "devices/cpu/cpu.h"

#include <string.h>

void workbench_open(workbench *bench, fixture *test)
{
    *bench = (workbench){{{.error = &test->mr->error}, .abilities = &cpu_abilities}, .context = test->mr};
}

void workbench_close(workbench *bench)
{
    if (bench->ready)
        cpu_backend.discard(bench->cpu, bench->ready);
    if (bench->cpu)
        cpu_backend.close(bench->cpu);
    program_free(&bench->compiled);
    arena_free(&bench->graph.memory);
}

mr_tensor *workbench_input(workbench *bench, mr_shape shape, const float *values)
{
    size_t start = bench->state.count;
    size_t size = (size_t)mr_shape_size(shape);
    size_t end = start + (size + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
    assert_true(
        arena_reserve(&bench->graph.memory, &bench->state.items, &bench->state.capacity, end, sizeof(float)));
    bench->state.count = end;
    if (values)
        memcpy(bench->state.items + start, values, size * sizeof(float));
    return graph_variable(&bench->graph, SPACE_STATE, (int64_t)start, shape);
}

mr_tensor *workbench_output(workbench *bench, mr_tensor *x)
{
    assert_ok(bench->context);
    mr_tensor *variable = workbench_input(bench, mr_tensor_shape(x), NULL);
    assert_true(graph_assign(variable, x));
    return variable;
}

void workbench_run(workbench *bench)
{
    if (!bench->ready && program_compile(&bench->compiled, &bench->graph)) {
        bench->cpu = cpu_backend.open(bench->context, 0);
        bench->ready = cpu_backend.compile(bench->cpu, &bench->compiled);
    }
    assert_ok(bench->context);
    size_t arena_size = (size_t)bench->compiled.arena_bytes / sizeof(float);
    device_memory *state = cpu_backend.allocate(bench->cpu, bench->state.count * sizeof(float));
    device_memory *scratch = cpu_backend.allocate(bench->cpu, arena_size * sizeof(float));
    memset(cpu_backend.host_address(scratch), 0xff, arena_size * sizeof(float)); /* NaN, if read too early */
    device_memory *spaces[SPACE_CONSTANT] = {[SPACE_STATE] = state, [SPACE_ARENA] = scratch};
    assert_true(
        cpu_backend.write(bench->cpu, state, 0, bench->state.items, bench->state.count * sizeof(float)));
    assert_true(cpu_backend.run(bench->cpu, bench->ready, WHOLE_PROGRAM, spaces, NULL));
    assert_true(
        cpu_backend.read(bench->cpu, bench->state.items, state, 0, bench->state.count * sizeof(float)));
    cpu_backend.release(bench->cpu, state);
    cpu_backend.release(bench->cpu, scratch);
}

float *workbench_values(const workbench *bench, const mr_tensor *variable)
{
    return bench->state.items + variable->variable.offset;
}
