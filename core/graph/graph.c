/* Adding tensors to a graph: leaves, kernels and assignments. */
#include "core/graph/graph.h"

#include <string.h>

static mr_tensor *add_tensor(graph *g, operation op, mr_shape shape)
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
    self->graph = g;
    self->id = g->tensors.count - 1;
    self->op = op;
    self->shape = shape;
    self->origin = g->origin;
    self->precision = g->precision;
    self->base = self;
    int64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        self->strides[axis] = stride;
        stride *= shape.dims[axis];
    }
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
    mr_tensor *self = copy ? add_tensor(g, op, shape) : NULL;
    if (self) {
        self->inputs = copy;
        self->input_count = count;
    }
    return self;
}

mr_tensor *tensor_kernel(operation op, mr_shape shape, attributes options, mr_tensor *const *inputs,
                         size_t count)
{
    mr_tensor **contiguous =
        inputs[0] ? arena_allocate(&inputs[0]->graph->memory, count, sizeof *inputs) : NULL;
    if (!contiguous)
        return NULL;
    for (size_t i = 0; i < count; i++)
        contiguous[i] = op_contiguous(inputs[i]);
    mr_tensor *self = tensor_new(op, shape, contiguous, count);
    if (self)
        self->attributes = options;
    return self;
}

mr_tensor *tensor_fail(const mr_tensor *x, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set_list(x->graph->memory.error, MR_INVALID_ARGUMENT, format, arguments);
    va_end(arguments);
    return NULL;
}

bool tensor_is_claimed(const mr_tensor *composite)
{
    return composite && composite->graph->claims && composite->graph->claims(composite);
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

mr_tensor *graph_constant(graph *g, mr_shape shape, const float *values)
{
    mr_tensor *self = add_tensor(g, OP_CONSTANT, shape);
    if (!self)
        return NULL;
    self->values = arena_copy(&g->memory, values, (size_t)tensor_size(self), sizeof *values);
    return self->values ? self : NULL;
}

mr_tensor *graph_scalar(graph *g, double value)
{
    return graph_constant(g, (mr_shape){0}, &(float){(float)value});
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
    size_t count = (size_t)mr_shape_size(shape);
    float *rounded = beside ? arena_allocate(&beside->graph->memory, count, sizeof *rounded) : NULL;
    if (!rounded)
        return NULL;
    dtype_convert(rounded, MR_FLOAT32, values, MR_FLOAT64, count);
    return graph_constant(beside->graph, shape, rounded);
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
    mr_tensor *self = add_tensor(g, OP_VARIABLE, shape);
    if (self) {
        self->dtype = dtype;
        self->variable.space = where;
        self->variable.offset = offset;
    }
    return self;
}

/* Whether the kernel that computes `value` could write it straight into a variable. */
static bool can_take_destination(const mr_tensor *value)
{
    const mr_tensor *base = value->base;
    return base->op != OP_CONSTANT && base->op != OP_VARIABLE && !base->destination &&
           tensor_is_contiguous(value) && tensor_size(value) == tensor_size(base);
}

bool graph_assign(mr_tensor *variable, mr_tensor *value)
{
    if (!variable || !value)
        return false;
    if (tensor_size(variable) != tensor_size(value))
        return tensor_fail(value, "a value of shape %s cannot be stored in a variable of shape %s",
                           shape_text(value->shape).text, shape_text(variable->shape).text);
    if (dtype_is_narrow(variable->dtype) && value->base->dtype != variable->dtype)
        value = mr_op_cast(value, variable->dtype);
    else if (value->base->dtype != variable->dtype || !can_take_destination(value))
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
