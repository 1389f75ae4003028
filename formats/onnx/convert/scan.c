/* A recurrence as an ONNX Loop. Unlike Scan, every runtime lets its body read the weights around it. */
#include "formats/onnx/convert/converter.h"

#include "core/composites/scan.h"

static const char *start_body(converter *self)
{
    onnx_builder *builder = &self->builder;
    loop_body *body = &self->body;
    *body = (loop_body){builder->nodes.count, self->sizes.count, .step = onnx_new_name(builder, "step")};
    onnx_declare(builder, &body->inputs, (mr_array){.name = body->step, .dtype = MR_INT64}, NULL);
    const char *goes_on = onnx_new_name(builder, "goes_on");
    onnx_declare(builder, &body->inputs, (mr_array){.name = goes_on, .dtype = MR_BOOL}, NULL);
    goes_on = onnx_node(builder, "Identity", VALUES(goes_on));
    onnx_declare(builder, &body->outputs, (mr_array){.name = goes_on, .dtype = MR_BOOL}, NULL);
    return body->step;
}

const char *convert_scan_argument(converter *self, traced x)
{
    onnx_builder *builder = &self->builder;
    const char *step = self->body.step ? self->body.step : start_body(self);
    if (x.in[0]->inputs[0]->shape.rank == 3)
        return onnx_with_number(builder, onnx_node(builder, "Gather", VALUES(operand_of(self, x, 0), step)),
                                "axis", 1);
    const char *state = onnx_new_name(builder, "state");
    return sizes_declare(self, &self->body.inputs, (traced_end){state, MR_FLOAT32, x}) ? state : NULL;
}

/* Its results are the states after a step, and then all of them side by side. */
static Onnx__GraphProto *end_body(converter *self, traced scan, size_t state_count)
{
    onnx_builder *builder = &self->builder;
    loop_body body = self->body;
    const char *states[MOST_STATES] = {0};
    for (size_t i = 0; i < state_count; i++) {
        traced next = traced_operand(scan, scan.in[0]->input_count - state_count + i);
        states[i] = onnx_node(builder, "Identity", VALUES(value_of(self, next)));
        sizes_declare(self, &body.outputs, (traced_end){states[i], MR_FLOAT32, next});
    }
    const char *joined =
        onnx_with_number(builder, onnx_node(builder, "Concat", states, state_count), "axis", 1);
    mr_shape shape = MR_SHAPE(MR_UNKNOWN, tensor_dim(scan.in[0], 2));
    onnx_declare(builder, &body.outputs, (mr_array){joined, MR_FLOAT32, .shape = shape},
                 (const char *[2]){0});
    self->sizes.count = body.outer_size_count;
    self->body = (loop_body){0};
    return onnx_take_graph(builder, body.first_node, "step", body.inputs, body.outputs);
}

const char *convert_scan(converter *self, traced x)
{
    onnx_builder *builder = &self->builder;
    size_t state_count = self->body.inputs.count - 2;
    Onnx__GraphProto *body = end_body(self, x, state_count);
    extent steps = traced_dim(x, 1);
    const char *inputs[2 + MOST_STATES] = {
        onnx_node(builder, "Squeeze", VALUES(sizes_value(self, &steps, 1)))};
    inputs[1] = onnx_cast(builder, onnx_float(builder, 1), MR_BOOL);
    const char *outputs[1 + MOST_STATES] = {0};
    for (size_t i = 0; i < state_count; i++) {
        inputs[2 + i] = operand_of(self, traced_operand(x, x.in[0]->input_count - 2 * state_count + i), 0);
        outputs[i] = onnx_new_name(builder, "last_state");
    }
    outputs[state_count] = onnx_new_name(builder, "states");
    const char *y = onnx_with_body(builder, onnx_node(builder, "Loop", inputs, 2 + state_count), body);
    return onnx_transpose(builder, onnx_with_outputs(builder, y, outputs, state_count + 1),
                          (const int[]){1, 0, 2}, 3);
}
