/* A scan as an ONNX Loop. Unlike Scan, every runtime lets its body read the weights around it. */
#include "formats/onnx/convert/converter.h"

#include "core/loops/body.h"

typedef LIST(const char *) name_list;

static const char *in_order_of_steps(onnx_builder *builder, const scan_body *body, const char *sequence)
{
    if (!body->reverse)
        return sequence;
    const char *back = onnx_integers(builder, &(int64_t){-1}, 1);
    const char *end = onnx_integers(builder, &(int64_t){INT64_MIN}, 1);
    return onnx_node(builder, "Slice",
                     VALUES(sequence, back, end, onnx_integers(builder, &(int64_t){0}, 1), back));
}

/* The states are the body's inputs, and each sequence is read at the number of the step. */
static void take_arguments(converter *self, const traced_step *step, const char *const *outer,
                           size_t state_count, end_list *inputs)
{
    onnx_builder *builder = &self->builder;
    const char *number = inputs->count ? inputs->items[0]->name : NULL;
    for (size_t i = 0; i < step->arguments.count; i++) {
        traced argument = step->arguments.items[i];
        const char *value = i < state_count ? onnx_new_name(builder, "state")
                                            : onnx_node(builder, "Gather", VALUES(outer[i], number));
        if (i < state_count)
            sizes_declare(self, inputs, (traced_end){value, value_type(argument), argument});
        self->values.items[argument.in[0]->id].name = value;
    }
}

static Onnx__GraphProto *convert_body(converter *self, const traced_step *step, const char *const *outer,
                                      size_t state_count)
{
    onnx_builder *builder = &self->builder;
    size_t first_node = builder->nodes.count;
    size_t outer_size_count = self->sizes.count; /* later ones are out of reach after the body */
    end_list inputs = {0};
    end_list outputs = {0};
    onnx_declare(builder, &inputs, (mr_array){onnx_new_name(builder, "step"), .dtype = MR_INT64}, NULL);
    const char *goes_on = onnx_new_name(builder, "goes_on");
    onnx_declare(builder, &inputs, (mr_array){goes_on, .dtype = MR_BOOL}, NULL);
    goes_on = onnx_node(builder, "Identity", VALUES(goes_on));
    onnx_declare(builder, &outputs, (mr_array){goes_on, .dtype = MR_BOOL}, NULL);
    take_arguments(self, step, outer, state_count, &inputs);
    if (!convert_tensors(self, &step->tensors))
        return NULL;
    for (size_t i = 0; i < step->results.count; i++) {
        traced result = step->results.items[i];
        const char *value = onnx_node(builder, "Identity", VALUES(value_of(self, result)));
        sizes_declare(self, &outputs, (traced_end){value, value_type(result), result});
    }
    self->sizes.count = outer_size_count;
    return onnx_take_graph(builder, first_node, "step", inputs, outputs);
}

static const char *add_loop(converter *self, traced x, const char *const *outer, Onnx__GraphProto *step)
{
    onnx_builder *builder = &self->builder;
    extent steps;
    for (int p = 0; p < PROBES; p++)
        steps.in[p] = x.in[p]->scan.body->steps;
    name_list inputs = {0};
    const char *count = onnx_node(builder, "Squeeze", VALUES(sizes_value(self, &steps, 1)));
    const char *goes_on = onnx_cast(builder, onnx_float(builder, 1), MR_BOOL);
    for (size_t i = 0; i < 2 + x.in[0]->scan.body->state_count; i++)
        if (!LIST_PUSH(&builder->memory, &inputs, i == 0 ? count : i == 1 ? goes_on : outer[i - 2]))
            return NULL;
    return onnx_with_body(builder, onnx_node(builder, "Loop", inputs.items, inputs.count), step);
}

/* Returns the first, which is always a state. */
static const char *name_outputs(converter *self, const mr_tensor *scan, const bool *wanted, const char *loop)
{
    onnx_builder *builder = &self->builder;
    name_list names = {0};
    if (!LIST_PUSH(&builder->memory, &names, onnx_new_name(builder, "scanned")))
        return NULL;
    for (size_t i = 1; i < scan->output_count; i++)
        if (wanted[i] && !LIST_PUSH(&builder->memory, &names, onnx_new_name(builder, "scanned")))
            return NULL;
    if (!onnx_with_outputs(builder, loop, names.items, names.count))
        return NULL;
    for (size_t i = 1, next = 1; i < scan->output_count; i++) {
        const char *value = wanted[i] ? names.items[next++] : NULL;
        bool is_stacked = value && i >= scan->scan.body->state_count;
        self->values.items[scan->outputs[i]->id].name =
            is_stacked ? in_order_of_steps(builder, scan->scan.body, value) : value;
    }
    return names.items[0];
}

const char *convert_scan(converter *self, traced x)
{
    onnx_builder *builder = &self->builder;
    const mr_tensor *scan = x.in[0];
    const scan_body *body = scan->scan.body;
    bool *wanted = arena_allocate(&builder->memory, scan->output_count, sizeof *wanted);
    const char **outer =
        arena_allocate(&builder->memory, body->state_count + body->sequence_count, sizeof *outer);
    if (!wanted || !outer)
        return NULL;
    for (size_t i = 0; i < scan->output_count; i++)
        wanted[i] = i < body->state_count || self->values.items[scan->outputs[i]->id].is_needed;
    for (size_t i = 0; i < body->state_count + body->sequence_count; i++) {
        const char *value = operand_of(self, x, i);
        outer[i] = i < body->state_count ? value : in_order_of_steps(builder, body, value);
    }
    traced_step step = {0};
    if (builder->memory.error->code || !trace_step(self->model, x, wanted, &step) ||
        !make_room_for_values(self, scan->graph))
        return NULL;
    Onnx__GraphProto *converted = convert_body(self, &step, outer, body->state_count);
    return converted ? name_outputs(self, scan, wanted, add_loop(self, x, outer, converted)) : NULL;
}
