/* Computing an open size in the exported graph, from the shapes of its values. */
#include "formats/onnx/convert/converter.h"

const known_size *sizes_find(const converter *self, extent size)
{
    for (size_t i = 0; i < self->sizes.count; i++)
        if (extent_equal(self->sizes.items[i].size, size))
            return &self->sizes.items[i];
    return NULL;
}

bool sizes_note(converter *self, traced x, const char *value, bool is_input)
{
    arena *memory = &self->builder.memory;
    for (int axis = 0; axis < x.in[0]->shape.rank; axis++) {
        known_size known = {traced_dim(x, axis), value, .axis = axis};
        if (extent_is_fixed(known.size) || sizes_find(self, known.size))
            continue;
        if (is_input)
            known.label = axis ? arena_format(memory, "%s_axis%d", value, axis) : "batch";
        if (!LIST_PUSH(memory, &self->sizes, known))
            return false;
    }
    return true;
}

bool sizes_declare(converter *self, end_list *ends, traced_end end)
{
    mr_array declared = {end.name, end.dtype, .shape = end.tensor.in[0]->shape};
    const char *labels[MR_MAX_RANK] = {0};
    for (int axis = 0; axis < declared.shape.rank; axis++) {
        extent size = traced_dim(end.tensor, axis);
        const known_size *known = sizes_find(self, size);
        declared.shape.dims[axis] = extent_is_fixed(size) ? size.in[0] : MR_UNKNOWN;
        labels[axis] = known ? known->label : NULL;
    }
    return onnx_declare(&self->builder, ends, declared, labels);
}

static const char *read_size(onnx_builder *builder, const known_size *known)
{
    const char *shape = onnx_node(builder, "Shape", VALUES(known->value));
    return onnx_node(builder, "Gather", VALUES(shape, onnx_integers(builder, &(int64_t){known->axis}, 1)));
}

/* The next two give NULL, without an error, if the size does not have their form. */
static const char *as_multiple(onnx_builder *builder, extent size, const known_size *known)
{
    int64_t change = known->size.in[1] - known->size.in[0];
    int64_t times = change ? (size.in[1] - size.in[0]) / change : 0;
    extent rest = extent_sum(size, -times, known->size);
    if (!extent_is_fixed(rest))
        return NULL;
    const char *value = read_size(builder, known);
    if (times != 1)
        value = onnx_node(builder, "Mul", VALUES(value, onnx_integers(builder, &times, 1)));
    return rest.in[0] ? onnx_node(builder, "Add", VALUES(value, onnx_integers(builder, rest.in, 1))) : value;
}

static const char *find_formula(converter *self, extent size);

static const char *as_product(converter *self, extent size, const known_size *known)
{
    for (int p = 0; p < PROBES; p++) {
        if (size.in[p] < 1 || size.in[p] % known->size.in[p])
            return NULL;
        size.in[p] /= known->size.in[p];
    }
    const char *rest = find_formula(self, size);
    return rest ? onnx_node(&self->builder, "Mul", VALUES(rest, read_size(&self->builder, known))) : NULL;
}

static const char *find_formula(converter *self, extent size)
{
    if (extent_is_fixed(size))
        return onnx_integers(&self->builder, size.in, 1);
    const known_size *same = sizes_find(self, size);
    const char *value = same ? read_size(&self->builder, same) : NULL;
    for (size_t i = 0; !value && i < self->sizes.count; i++)
        value = as_multiple(&self->builder, size, &self->sizes.items[i]);
    for (size_t i = 0; !value && i < self->sizes.count; i++)
        value = as_product(self, size, &self->sizes.items[i]);
    return value;
}

const char *sizes_refuse(converter *self)
{
    error_set(
        self->builder.memory.error, MR_UNSUPPORTED,
        "layer \"%s\" uses the sizes that the inputs leave open in a way that the export cannot follow; "
        "give the inputs fixed sizes",
        self->builder.scope);
    return NULL;
}

const char *sizes_value(converter *self, const extent *sizes, size_t count)
{
    int64_t numbers[2 * MR_MAX_RANK] = {0};
    bool are_fixed = true;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = sizes[i].in[0];
        are_fixed = are_fixed && extent_is_fixed(sizes[i]);
    }
    if (are_fixed)
        return onnx_integers(&self->builder, numbers, count);
    const char *parts[2 * MR_MAX_RANK] = {0};
    for (size_t i = 0; i < count; i++)
        if (!(parts[i] = find_formula(self, sizes[i])))
            return sizes_refuse(self);
    if (count == 1)
        return parts[0];
    return onnx_with_number(&self->builder, onnx_node(&self->builder, "Concat", parts, count), "axis", 0);
}
