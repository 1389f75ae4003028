/* Fitting labels and weights to the predictions that they go with. */
#include "core/training/losses/labels.h"

static bool has_spare_axis(const mr_tensor *x, int rank)
{
    return x->shape.rank == rank + 1 && tensor_dim(x, -1) == 1;
}

bool labels_are_indices(const mr_tensor *labels, const mr_tensor *predictions)
{
    return tensor_dim(predictions, -1) > 1 &&
           (labels->shape.rank < predictions->shape.rank || tensor_dim(labels, -1) == 1);
}

static mr_tensor *fit_ranks(label_form form, mr_tensor *labels, const mr_tensor *predictions)
{
    if (has_spare_axis(labels, predictions->shape.rank - (form == LABELS_INDICES)))
        return op_select(labels, -1, 0);
    bool lacks_axis = form != LABELS_INDICES && has_spare_axis(predictions, labels->shape.rank);
    return lacks_axis ? mr_op_expand_dims(labels, -1) : labels;
}

static const char *advice(label_form form, const mr_tensor *labels, const mr_tensor *predictions)
{
    if (form == LABELS_INDICES && shape_equal(labels->shape, predictions->shape))
        return "; for one-hot labels, use a loss or metric that is not sparse";
    if (form == LABELS_DENSE && labels_are_indices(labels, predictions))
        return "; for labels that are class numbers, use a sparse loss or metric";
    return "";
}

bool labels_fit(label_form form, mr_tensor **labels, mr_tensor **predictions)
{
    if (!*labels || !*predictions)
        return false;
    mr_tensor *rows = (*predictions)->shape.rank > 1 ? *predictions : mr_op_expand_dims(*predictions, -1);
    mr_tensor *fitted = rows ? fit_ranks(form, *labels, rows) : NULL;
    if (!fitted)
        return false;
    mr_shape wanted = rows->shape;
    wanted.rank -= form == LABELS_INDICES;
    if (form != LABELS_ANY && !shape_equal(fitted->shape, wanted)) {
        error_set(rows->graph->memory.error, MR_BAD_DATA,
                  "labels of shape %s do not fit predictions of shape %s%s",
                  shape_text((*labels)->shape).text, shape_text((*predictions)->shape).text,
                  advice(form, *labels, rows));
        return false;
    }
    *labels = fitted;
    *predictions = rows;
    return true;
}

mr_tensor *weights_fit(mr_tensor *weights, const mr_tensor *values)
{
    if (!weights || !values)
        return NULL;
    mr_shape shape = values->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis >= weights->shape.rank || weights->shape.dims[axis] != shape.dims[axis])
            shape.dims[axis] = 1;
    if (mr_shape_size(shape) == tensor_size(weights))
        return mr_op_reshape(weights, shape);
    error_set(values->graph->memory.error, MR_BAD_DATA, "weights of shape %s do not fit scores of shape %s",
              shape_text(weights->shape).text, shape_text(values->shape).text);
    return NULL;
}

mr_tensor *weights_combine(mr_tensor *a, mr_tensor *b, const mr_tensor *values)
{
    a = weights_fit(a, values);
    b = weights_fit(b, values);
    return a && b ? mr_op_multiply(a, b) : a ? a : b;
}
