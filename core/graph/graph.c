/* Adding tensors to a graph: leaves, kernels and assignments. */
#include "core/graph/graph.h"

#include "core/graph/table.h"

#include <math.h>
#include <string.h>

static void set_shape(mr_tensor *self, mr_shape shape)
{
    self->shape = shape;
    int64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        self->strides[axis] = stride;
        stride *= shape.dims[axis];
    }
}

mr_tensor *graph_leaf(graph *g, operation op, mr_shape shape, mr_dtype dtype)
{
    if (g->memory.error->code)
        return NULL;
    if (mr_shape_size(shape) <= 0) {
        error_set(g->memory.error, MR_INVALID_ARGUMENT, "a tensor of shape %s would be empty or too large",
                  shape_text(shape).text);
        return NULL;
    }
    mr_tensor *self = arena_allocate(&g->memory, 1, sizeof *self);
    if (!self || !LIST_PUSH(&g->memory, &g->tensors, self))
        return NULL;
    *self = (mr_tensor){
        g,     g->tensors.count - 1, op, .output_count = 1, .origin = g->origin, .precision = g->precision,
        dtype, .base = self};
    set_shape(self, shape);
    return self;
}

mr_tensor *tensor_new(operation op, mr_shape shape, mr_tensor *const *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!inputs[i])
            return NULL;
        if (inputs[i]->graph != inputs[0]->graph)
            return tensor_fail(inputs[0], "tensors of two different computations are mixed");
    }
    graph *g = inputs[0]->graph;
    mr_tensor **copy = arena_copy(&g->memory, inputs, count, sizeof *inputs);
    mr_tensor *self = copy ? graph_leaf(g, op, shape, MR_FLOAT32) : NULL;
    if (self) {
        self->inputs = copy;
        self->input_count = count;
    }
    return self;
}

mr_tensor *tensor_add_output(mr_tensor *self, mr_shape shape, mr_dtype dtype)
{
    mr_tensor *output = tensor_new(OP_OUTPUT, shape, TENSORS(self));
    mr_tensor **all =
        output ? arena_allocate(&self->graph->memory, self->output_count + 1, sizeof *all) : NULL;
    if (!all)
        return NULL;
    for (size_t i = 0; i < self->output_count; i++)
        all[i] = tensor_output(self, i);
    output->dtype = dtype;
    all[self->output_count++] = output;
    self->outputs = all;
    return output;
}

mr_tensor *tensor_output(mr_tensor *self, size_t index)
{
    return self && index ? self->outputs[index] : self;
}

const mr_tensor *tensor_operand(const mr_tensor *self, size_t index)
{
    if (index < self->input_count)
        return self->inputs[index];
    return index > self->input_count ? self->outputs[index - self->input_count] : self;
}

mr_tensor *tensor_apply(operation op, attributes options, mr_tensor *const *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!inputs[i])
            return NULL;
    mr_tensor draft = {.op = op, .input_count = count, .inputs = (mr_tensor **)inputs, .attributes = options};
    tensor_type outputs[MOST_KERNEL_OUTPUTS] = {0};
    size_t output_count = row_of(&draft)->shapes(&draft, outputs);
    mr_tensor *self = tensor_new(op, outputs[0].shape, inputs, count);
    if (!self)
        return NULL;
    self->attributes = options;
    self->dtype = outputs[0].dtype;
    for (size_t i = 1; i < output_count; i++)
        if (!tensor_add_output(self, outputs[i].shape, outputs[i].dtype))
            return NULL;
    return self;
}

mr_tensor *tensor_kernel(operation op, attributes options, mr_tensor *const *inputs, size_t count)
{
    mr_tensor **contiguous =
        inputs[0] ? arena_allocate(&inputs[0]->graph->memory, count, sizeof *inputs) : NULL;
    if (!contiguous)
        return NULL;
    for (size_t i = 0; i < count; i++)
        contiguous[i] = op_contiguous(op_as_float(inputs[i]));
    return tensor_apply(op, options, contiguous, count);
}

mr_tensor *tensor_replay(graph *g, const mr_tensor *x, mr_tensor *const *inputs)
{
    mr_tensor *self = x->input_count ? tensor_new(x->op, x->shape, inputs, x->input_count)
                                     : graph_leaf(g, x->op, x->shape, x->dtype);
    if (!self)
        return NULL;
    mr_tensor fresh = *self;
    *self = *x;
    self->graph = g;
    self->id = fresh.id;
    self->inputs = fresh.inputs;
    self->output_count = 1;
    self->outputs = NULL;
    self->destination = self->logits = self->counterpart = self->cast_of = NULL;
    self->lacks_counterpart = false;
    self->base = tensor_is_kind(x, KIND_VIEW) ? inputs[0]->base : self;
    self->offset += tensor_is_kind(x, KIND_VIEW) ? inputs[0]->offset - x->inputs[0]->offset : 0;
    if (x->op == OP_IDENTITY)
        memcpy(self->strides, inputs[0]->strides, sizeof self->strides);
    for (size_t i = 1; i < x->output_count; i++) {
        mr_tensor *output = tensor_add_output(self, x->outputs[i]->shape, x->outputs[i]->dtype);
        if (!output)
            return NULL;
        output->origin = x->origin;
        output->precision = x->precision;
    }
    return self;
}

bool graph_reorder(graph *g, size_t first, const tensor_order *order)
{
    if (!arena_reserve(&g->memory, &g->tensors.items, &g->tensors.capacity, first + order->count,
                       sizeof(mr_tensor *)))
        return false;
    g->tensors.count = first + order->count;
    for (size_t i = 0; i < order->count; i++) {
        g->tensors.items[first + i] = order->items[i];
        order->items[i]->id = first + i;
    }
    return true;
}

mr_tensor *tensor_fail(const mr_tensor *x, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set_list(x->graph->memory.error, MR_INVALID_ARGUMENT, format, arguments);
    va_end(arguments);
    return NULL;
}

bool tensor_resolve_axis(const mr_tensor *x, int *axis)
{
    if (!x)
        return false;
    if (*axis < -x->shape.rank || *axis >= x->shape.rank) {
        tensor_fail(x, "a tensor of shape %s has no axis %d", shape_text(x->shape).text, *axis);
        return false;
    }
    *axis += *axis < 0 ? x->shape.rank : 0;
    return true;
}

int64_t tensor_size(const mr_tensor *x)
{
    return mr_shape_size(mr_tensor_shape(x));
}

int64_t tensor_dim(const mr_tensor *x, int axis)
{
    return tensor_resolve_axis(x, &axis) ? x->shape.dims[axis] : 1;
}

mr_shape mr_tensor_shape(const mr_tensor *x)
{
    return x ? x->shape : (mr_shape){0};
}

mr_dtype mr_tensor_dtype(const mr_tensor *x)
{
    return x ? x->base->dtype : MR_FLOAT32;
}

mr_tensor *graph_constant(graph *g, mr_shape shape, const float *values)
{
    mr_tensor *self = graph_leaf(g, OP_CONSTANT, shape, MR_FLOAT32);
    if (!self)
        return NULL;
    self->values = arena_copy(&g->memory, values, (size_t)tensor_size(self), sizeof *values);
    return self->values ? self : NULL;
}

mr_tensor *graph_integers(graph *g, mr_shape shape, const int32_t *values)
{
    mr_tensor *self = graph_leaf(g, OP_CONSTANT, shape, MR_INT32);
    if (!self)
        return NULL;
    self->integers = arena_copy(&g->memory, values, (size_t)tensor_size(self), sizeof *values);
    return self->integers ? self : NULL;
}

static bool are_large_integers(const double *values, size_t count)
{
    bool are_large = false;
    for (size_t i = 0; i < count; i++) {
        if (!(fabs(values[i]) <= INT32_MAX) || values[i] != floor(values[i]))
            return false;
        are_large |= fabs(values[i]) > (double)MOST_FLOAT_COUNT;
    }
    return are_large;
}

/* Whole numbers that float32 might round are kept as they were given too. */
static mr_tensor *rounded_constant(graph *g, mr_shape shape, const double *values)
{
    size_t count = (size_t)mr_shape_size(shape);
    void *converted = arena_allocate(&g->memory, count, sizeof(float));
    if (!converted)
        return NULL;
    dtype_convert(converted, MR_FLOAT32, values, MR_FLOAT64, count);
    mr_tensor *self = graph_constant(g, shape, converted);
    if (self && are_large_integers(values, count)) {
        dtype_convert(converted, MR_INT32, values, MR_FLOAT64, count);
        self->counterpart = graph_integers(g, shape, converted);
    }
    return self;
}

mr_tensor *graph_scalar(graph *g, double value)
{
    return rounded_constant(g, (mr_shape){0}, &value);
}

mr_tensor *mr_op_constant(mr_tensor *beside, mr_shape shape, const float *values)
{
    if (!beside)
        return NULL;
    return values ? graph_constant(beside->graph, shape, values)
                  : tensor_fail(beside, "a constant has no values");
}

mr_tensor *op_rounded_constant(mr_tensor *beside, mr_shape shape, const double *values)
{
    return beside ? rounded_constant(beside->graph, shape, values) : NULL;
}

mr_tensor *mr_op_scalar(mr_tensor *beside, double value)
{
    return beside ? graph_scalar(beside->graph, value) : NULL;
}

mr_tensor *graph_variable(graph *g, space where, int64_t offset, mr_shape shape)
{
    return graph_typed_variable(g, where, offset, shape, MR_FLOAT32);
}

mr_tensor *graph_typed_variable(graph *g, space where, int64_t offset, mr_shape shape, mr_dtype dtype)
{
    mr_tensor *self = graph_leaf(g, OP_VARIABLE, shape, dtype);
    if (self) {
        self->variable.space = where;
        self->variable.offset = offset;
    }
    return self;
}

/* Whether the kernel that computes `value` could write it straight into a variable. */
static bool can_take_destination(const mr_tensor *value)
{
    const mr_tensor *base = value->base;
    return base->input_count && !base->destination && tensor_is_contiguous(value) &&
           tensor_size(value) == tensor_size(base);
}

bool graph_assign(mr_tensor *variable, mr_tensor *value)
{
    if (!variable || !value)
        return false;
    if (tensor_size(variable) != tensor_size(value))
        return tensor_fail(value, "a value of shape %s cannot be stored in a variable of shape %s",
                           shape_text(value->shape).text, shape_text(variable->shape).text);
    value = variable->dtype == MR_INT32 ? op_as_integers(value) : op_as_float(value);
    if (variable->dtype != MR_FLOAT32 && mr_tensor_dtype(value) != variable->dtype)
        value = mr_op_cast(value, variable->dtype);
    if (value && (value->base->dtype != variable->dtype || !can_take_destination(value)))
        value = op_copy(value);
    if (!value)
        return false;
    value->base->destination = variable;
    value->base->dtype = variable->dtype;
    return true;
}

mr_tensor *op_with_gradient(gradient_rule *rule, mr_tensor *const *inputs, size_t count)
{
    mr_tensor *self = tensor_new(OP_IDENTITY, mr_tensor_shape(inputs[0]), inputs, count);
    if (!self)
        return NULL;
    self->rule = rule;
    self->base = inputs[0]->base;
    self->offset = inputs[0]->offset;
    memcpy(self->strides, inputs[0]->strides, sizeof self->strides);
    return self;
}

mr_tensor *mr_op_stop_gradient(mr_tensor *x)
{
    return op_with_gradient(NULL, TENSORS(x));
}
