/* Building ONNX graphs in an arena. */
#include "formats/onnx/convert/nodes.h"

#include "core/base/array.h"

#include <jansson.h>

static int32_t element_type(mr_dtype dtype)
{
    static const int32_t types[] = {
        [MR_FLOAT32] = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT,
        [MR_FLOAT64] = ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE,
        [MR_FLOAT16] = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT16,
        [MR_BFLOAT16] = ONNX__TENSOR_PROTO__DATA_TYPE__BFLOAT16,
        [MR_INT64] = ONNX__TENSOR_PROTO__DATA_TYPE__INT64,
        [MR_UINT64] = ONNX__TENSOR_PROTO__DATA_TYPE__UINT64,
        [MR_INT32] = ONNX__TENSOR_PROTO__DATA_TYPE__INT32,
        [MR_UINT32] = ONNX__TENSOR_PROTO__DATA_TYPE__UINT32,
        [MR_INT16] = ONNX__TENSOR_PROTO__DATA_TYPE__INT16,
        [MR_UINT16] = ONNX__TENSOR_PROTO__DATA_TYPE__UINT16,
        [MR_INT8] = ONNX__TENSOR_PROTO__DATA_TYPE__INT8,
        [MR_UINT8] = ONNX__TENSOR_PROTO__DATA_TYPE__UINT8,
        [MR_BOOL] = ONNX__TENSOR_PROTO__DATA_TYPE__BOOL,
    };
    return types[dtype];
}

static void *kept(onnx_builder *builder, const void *items, size_t count, size_t size)
{
    return builder->memory.error->code ? NULL : arena_copy(&builder->memory, items, count, size);
}

const char *onnx_new_name(onnx_builder *builder, const char *kind)
{
    return arena_format(&builder->memory, "%s/%s:%zu", builder->scope, kind, ++builder->value_count);
}

const char *onnx_node(onnx_builder *builder, const char *type, const char *const *inputs, size_t count)
{
    Onnx__NodeProto node = ONNX__NODE_PROTO__INIT;
    node.op_type = (char *)type;
    node.name = (char *)onnx_new_name(builder, type);
    node.n_input = count;
    node.input = kept(builder, inputs, count, sizeof *inputs);
    node.n_output = 1;
    node.output = kept(builder, &node.name, 1, sizeof node.name);
    Onnx__NodeProto *added = kept(builder, &node, 1, sizeof node);
    return added && LIST_PUSH(&builder->memory, &builder->nodes, added) ? node.name : NULL;
}

static Onnx__NodeProto *newest(const onnx_builder *builder)
{
    return builder->nodes.items[builder->nodes.count - 1];
}

static const char *with_attribute(onnx_builder *builder, const char *output, const char *key,
                                  Onnx__AttributeProto attribute)
{
    attribute.name = (char *)key;
    attribute.has_type = true;
    Onnx__AttributeProto *added = output ? kept(builder, &attribute, 1, sizeof attribute) : NULL;
    if (!added)
        return NULL;
    Onnx__NodeProto *node = newest(builder);
    size_t capacity = node->n_attribute;
    if (!arena_reserve(&builder->memory, &node->attribute, &capacity, capacity + 1, sizeof *node->attribute))
        return NULL;
    node->attribute[node->n_attribute++] = added;
    return output;
}

const char *onnx_with_number(onnx_builder *builder, const char *output, const char *key, int64_t number)
{
    Onnx__AttributeProto attribute = ONNX__ATTRIBUTE_PROTO__INIT;
    attribute.type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT;
    attribute.has_i = true;
    attribute.i = number;
    return with_attribute(builder, output, key, attribute);
}

const char *onnx_with_numbers(onnx_builder *builder, const char *output, const char *key,
                              const int64_t *numbers, size_t count)
{
    Onnx__AttributeProto attribute = ONNX__ATTRIBUTE_PROTO__INIT;
    attribute.type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS;
    attribute.n_ints = count;
    attribute.ints = kept(builder, numbers, count, sizeof *numbers);
    return with_attribute(builder, output, key, attribute);
}

const char *onnx_with_body(onnx_builder *builder, const char *output, Onnx__GraphProto *body)
{
    Onnx__AttributeProto attribute = ONNX__ATTRIBUTE_PROTO__INIT;
    attribute.type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__GRAPH;
    attribute.g = body;
    return with_attribute(builder, output, "body", attribute);
}

const char *onnx_with_outputs(onnx_builder *builder, const char *output, const char *const *names,
                              size_t count)
{
    char **outputs = output ? kept(builder, names, count, sizeof *names) : NULL;
    if (!outputs)
        return NULL;
    newest(builder)->output = outputs;
    newest(builder)->n_output = count;
    return names[count - 1];
}

static const char *add_initializer(onnx_builder *builder, mr_array array)
{
    Onnx__TensorProto tensor = ONNX__TENSOR_PROTO__INIT;
    tensor.name = (char *)(array.name ? array.name : onnx_new_name(builder, "constant"));
    tensor.n_dims = (size_t)array.shape.rank;
    tensor.dims = kept(builder, array.shape.dims, MR_MAX_RANK, sizeof *tensor.dims);
    tensor.has_data_type = tensor.has_raw_data = true;
    tensor.data_type = element_type(array.dtype);
    tensor.raw_data.len = (size_t)mr_shape_size(array.shape) * dtype_size(array.dtype);
    tensor.raw_data.data = (uint8_t *)array.data;
    Onnx__TensorProto *added = kept(builder, &tensor, 1, sizeof tensor);
    return added && LIST_PUSH(&builder->memory, &builder->initializers, added) ? tensor.name : NULL;
}

const char *onnx_floats(onnx_builder *builder, const char *name, mr_shape shape, const float *values)
{
    return add_initializer(builder, (mr_array){name, MR_FLOAT32, shape, values});
}

const char *onnx_float(onnx_builder *builder, float value)
{
    return onnx_floats(builder, NULL, (mr_shape){0}, kept(builder, &value, 1, sizeof value));
}

const char *onnx_integers(onnx_builder *builder, const int64_t *values, size_t count)
{
    const void *copy = kept(builder, values, count, sizeof *values);
    return add_initializer(builder, (mr_array){NULL, MR_INT64, MR_SHAPE((int64_t)count), copy});
}

const char *onnx_widened_integers(onnx_builder *builder, mr_shape shape, const int32_t *values)
{
    size_t count = (size_t)mr_shape_size(shape);
    int64_t *widened = arena_allocate(&builder->memory, count, sizeof *widened);
    if (!widened)
        return NULL;
    dtype_convert(widened, MR_INT64, values, MR_INT32, count);
    return add_initializer(builder, (mr_array){NULL, MR_INT64, shape, widened});
}

const char *onnx_cast(onnx_builder *builder, const char *x, mr_dtype dtype)
{
    return onnx_with_number(builder, onnx_node(builder, "Cast", VALUES(x)), "to", element_type(dtype));
}

const char *onnx_transpose(onnx_builder *builder, const char *x, const int *order, int rank)
{
    int64_t widened[MR_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        widened[axis] = order[axis];
    return onnx_with_numbers(builder, onnx_node(builder, "Transpose", VALUES(x)), "perm", widened,
                             (size_t)rank);
}

static Onnx__TensorShapeProto *declared_shape(onnx_builder *builder, mr_shape shape,
                                              const char *const *labels)
{
    Onnx__TensorShapeProto__Dimension *dims[MR_MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        Onnx__TensorShapeProto__Dimension dim = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT;
        if (shape.dims[axis] != MR_UNKNOWN) {
            dim.value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dim.dim_value = shape.dims[axis];
        } else if (labels[axis]) {
            dim.value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            dim.dim_param = (char *)labels[axis];
        }
        dims[axis] = kept(builder, &dim, 1, sizeof dim);
    }
    Onnx__TensorShapeProto declared = ONNX__TENSOR_SHAPE_PROTO__INIT;
    declared.n_dim = (size_t)shape.rank;
    declared.dim = kept(builder, dims, 1, sizeof dims);
    return kept(builder, &declared, 1, sizeof declared);
}

bool onnx_declare(onnx_builder *builder, end_list *ends, mr_array end, const char *const *labels)
{
    Onnx__TypeProto__Tensor tensor = ONNX__TYPE_PROTO__TENSOR__INIT;
    tensor.has_elem_type = true;
    tensor.elem_type = element_type(end.dtype);
    tensor.shape = declared_shape(builder, end.shape, labels);
    Onnx__TypeProto type = ONNX__TYPE_PROTO__INIT;
    type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    type.tensor_type = kept(builder, &tensor, 1, sizeof tensor);
    Onnx__ValueInfoProto info = ONNX__VALUE_INFO_PROTO__INIT;
    info.name = (char *)end.name;
    info.type = kept(builder, &type, 1, sizeof type);
    Onnx__ValueInfoProto *added = kept(builder, &info, 1, sizeof info);
    return added && LIST_PUSH(&builder->memory, ends, added);
}

Onnx__GraphProto *onnx_take_graph(onnx_builder *builder, size_t first, const char *name, end_list inputs,
                                  end_list outputs)
{
    Onnx__GraphProto taken = ONNX__GRAPH_PROTO__INIT;
    taken.name = (char *)name;
    taken.n_node = builder->nodes.count - first;
    taken.node =
        taken.n_node ? kept(builder, &builder->nodes.items[first], taken.n_node, sizeof *taken.node) : NULL;
    taken.n_input = inputs.count;
    taken.input = inputs.items;
    taken.n_output = outputs.count;
    taken.output = outputs.items;
    builder->nodes.count = first;
    return kept(builder, &taken, 1, sizeof taken);
}

static bool is_needed(const Onnx__NodeProto *node, const json_t *needed)
{
    for (size_t i = 0; i < node->n_output; i++)
        if (json_object_get(needed, node->output[i]))
            return true;
    return false;
}

/* Also adds to `needed` every value that the remaining nodes read. False if memory ran out. */
static bool drop_unneeded_nodes(Onnx__GraphProto *pruned, json_t *needed)
{
    int failures = 0;
    for (size_t i = 0; i < pruned->n_output; i++)
        failures |= json_object_set_new_nocheck(needed, pruned->output[i]->name, json_true());
    size_t first = pruned->n_node;
    for (size_t i = pruned->n_node; i--;) {
        Onnx__NodeProto *node = pruned->node[i];
        if (!is_needed(node, needed))
            continue;
        pruned->node[--first] = node;
        for (size_t j = 0; j < node->n_input; j++)
            failures |= json_object_set_new_nocheck(needed, node->input[j], json_true());
        for (size_t j = 0; j < node->n_attribute; j++)
            failures |= node->attribute[j]->g && !drop_unneeded_nodes(node->attribute[j]->g, needed);
    }
    pruned->node = first ? pruned->node + first : pruned->node;
    pruned->n_node -= first;
    return !failures;
}

bool onnx_finish_graph(onnx_builder *builder, Onnx__GraphProto *outermost)
{
    json_t *needed = json_object();
    bool is_pruned = drop_unneeded_nodes(outermost, needed);
    outermost->initializer = builder->initializers.items;
    for (size_t i = 0; i < builder->initializers.count; i++)
        if (json_object_get(needed, builder->initializers.items[i]->name))
            outermost->initializer[outermost->n_initializer++] = builder->initializers.items[i];
    json_decref(needed);
    return is_pruned || error_out_of_memory(builder->memory.error);
}
