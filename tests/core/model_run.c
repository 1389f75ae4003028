/* Runs a model once on the CPU, and shows what training would see. */
#include "tests/core/model_run.h"

#include "core/compile/compile.h"
#include "devices/backend.h"
#include "devices/cpu/cpu.h"

#include <string.h>

typedef struct wanted_array {
    mr_array *array;
    int64_t offset;
} wanted_array;

/* Inputs, weights and results all lie in SPACE_STATE. */
typedef struct session {
    fixture *test;
    graph graph;
    LIST(float) state;
    LIST(wanted_array) wanted;
} session;

static mr_tensor *place(session *run, mr_shape shape, const float *values)
{
    while (run->state.count % BUFFER_ALIGNMENT)
        assert_true(LIST_PUSH(&run->test->memory, &run->state, 0));
    mr_tensor *variable = graph_variable(&run->graph, SPACE_STATE, (int64_t)run->state.count, shape);
    size_t size = (size_t)mr_shape_size(shape);
    for (size_t i = 0; i < size; i++)
        assert_true(LIST_PUSH(&run->test->memory, &run->state, 0));
    if (values && run->state.items)
        memcpy(run->state.items + run->state.count - size, values, size * sizeof *values);
    return variable;
}

static void fetch(session *run, mr_tensor *tensor, mr_array *into)
{
    if (!tensor)
        return;
    mr_tensor *variable = place(run, tensor->shape, NULL);
    assert_true(graph_assign(variable, tensor));
    into->shape = tensor->shape;
    assert_true(LIST_PUSH(&run->test->memory, &run->wanted, (wanted_array){into, variable->variable.offset}));
}

static void execute(session *run, mr_context *mr)
{
    program compiled;
    assert_true(program_compile(&compiled, &run->graph));
    device *cpu = cpu_backend.open(mr, 0);
    device_memory *spaces[SPACE_CONSTANT] = {[SPACE_STATE] =
                                                 cpu_backend.allocate(cpu, run->state.count * sizeof(float)),
                                             [SPACE_ARENA] = cpu_backend.allocate(cpu, compiled.arena_bytes)};
    executable *code = cpu_backend.compile(cpu, &compiled);
    assert_ok(mr);
    assert_true(
        cpu_backend.write(cpu, spaces[SPACE_STATE], 0, run->state.items, run->state.count * sizeof(float)) &&
        cpu_backend.run(cpu, code, WHOLE_PROGRAM, spaces, NULL) &&
        cpu_backend.read(cpu, run->state.items, spaces[SPACE_STATE], 0, run->state.count * sizeof(float)));
    for (size_t i = 0; i < run->wanted.count; i++)
        run->wanted.items[i].array->data = run->state.items + run->wanted.items[i].offset;
    cpu_backend.discard(cpu, code);
    cpu_backend.release(cpu, spaces[SPACE_ARENA]);
    cpu_backend.release(cpu, spaces[SPACE_STATE]);
    cpu_backend.close(cpu);
    program_free(&compiled);
}

static mr_tensor *weighted_sum(session *run, const masked_list *outputs, const float *const *upstream)
{
    mr_tensor *total = graph_scalar(&run->graph, 0);
    for (size_t i = 0; i < outputs->count; i++) {
        mr_tensor *y = outputs->items[i].tensor;
        y = upstream[i] ? mr_op_multiply(y, place(run, y->shape, upstream[i])) : y;
        total = mr_op_add(total, mr_op_sum(y, MR_ALL_AXES));
    }
    return total;
}

static void fetch_training(session *run, const lowering *pass, const masked *inputs, mr_tensor *loss,
                           run_result *result)
{
    size_t count = pass->weights.count;
    mr_tensor **sources = arena_allocate(&run->test->memory, count + MOST_RUN_ENDS, sizeof *sources);
    mr_tensor **gradients = arena_allocate(&run->test->memory, count + MOST_RUN_ENDS, sizeof *gradients);
    result->weight_gradients = arena_allocate(&run->test->memory, count, sizeof(mr_array));
    result->new_weights = arena_allocate(&run->test->memory, count, sizeof(mr_array));
    size_t total = 0;
    for (; total < count; total++)
        sources[total] = pass->weights.items[total].variable;
    for (; total < count + MOST_RUN_ENDS && inputs[total - count].tensor; total++)
        sources[total] = inputs[total - count].tensor;
    assert_true(graph_gradients(loss, sources, total, gradients));
    for (size_t i = 0; i < total; i++)
        fetch(run, gradients[i],
              i < count ? &result->weight_gradients[i] : &result->input_gradients[i - count]);
    for (size_t i = 0; i < count; i++)
        fetch(run, pass->weights.items[i].value, &result->new_weights[i]);
}

run_result model_run(fixture *test, mr_model *model, run_request request)
{
    assert_ok(test->mr);
    mr_context *mr = model->base.context;
    session run = {test, {.memory = {.error = &mr->error}, .abilities = &cpu_abilities}, .state = {0}};
    lowering pass = {&run.graph, request.training ? MR_TRAIN : MR_PREDICT,
                     .random_key = place(&run, MR_SHAPE(2), (const float[]){request.key, 0})};
    for (size_t i = 0; i < model->weights.count; i++) {
        mr_array values = mr_model_weight(model, i);
        assert_true(lowering_add_weight(&pass, model->weights.items[i].weight,
                                        place(&run, values.shape, values.data)));
    }
    masked inputs[MOST_RUN_ENDS] = {0};
    for (size_t i = 0; i < model->inputs.count; i++) {
        mr_shape shape = request.inputs[i].shape;
        inputs[i].tensor = place(&run, shape, request.inputs[i].data);
        shape.rank--;
        inputs[i].mask = request.masks[i] ? place(&run, shape, request.masks[i]) : NULL;
    }
    masked_list outputs = {0};
    model_lower(model, &pass, request.training, inputs, &outputs);
    assert_ok(mr);

    run_result result = {0};
    for (size_t i = 0; i < outputs.count; i++)
        fetch(&run, outputs.items[i].tensor, &result.outputs[i]);
    fetch(&run, outputs.count ? outputs.items[0].mask : NULL, &result.mask);
    mr_array added = {0};
    fetch(&run, pass.losses.count ? mr_op_sum(op_stack(pass.losses.items, pass.losses.count, 0), 0) : NULL,
          &added);
    if (request.training)
        fetch_training(&run, &pass, inputs, weighted_sum(&run, &outputs, request.upstream), &result);
    execute(&run, mr);
    result.added_loss = added.data ? *(const float *)added.data : 0;
    arena_free(&run.graph.memory);
    return result;
}

const float *model_output(fixture *test, mr_model *model, mr_array input)
{
    return model_run(test, model, (run_request){.inputs = {input}}).outputs[0].data;
}

const char *layer_names(fixture *test, mr_model *model)
{
    assert_ok(test->mr);
    text names = {.memory = &test->memory};
    for (size_t i = 0; mr_model_layer(model, i); i++)
        text_append(&names, "%s%s", i ? " " : "", mr_model_layer(model, i)->name);
    return text_string(&names);
}
