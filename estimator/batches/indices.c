/* Checking a batch's whole numbers on the host, which can name the example at fault. */
#include "estimator/batches/indices.h"

#include "data/engine/element.h"

#include <inttypes.h>
#include <math.h>

enum {
    NOWHERE = -1
};

static bool blame_example(error_state *error, const batch *data, const mr_array *array, int64_t at)
{
    int64_t row = at / (mr_shape_size(array->shape) / array->shape.dims[0]);
    if (data->element)
        error_prefix(error, "%s", element_origin_with_partner(data->element, row));
    else
        error_prefix(error, "row %" PRId64, row);
    return false;
}

typedef struct index_search {
    const mr_array *array;
    const index_view *view;
    double limit;
} index_search;

/* A large float is a quantity, unless the model declares it whole. */
static bool is_rounded(const index_search *search, double value)
{
    if (!dtype_is_float(search->array->dtype))
        return value != (float)value;
    return search->view->drops_fractions && fabs(value) >= (double)MOST_FLOAT_COUNT;
}

static bool is_index(const index_search *search, double value)
{
    if (!search->view->limit)
        return !is_rounded(search, value);
    return value > -1 && value < search->limit && (search->view->drops_fractions || value == (int32_t)value);
}

/* The place in the array of the first value that is no index, along this axis and the later ones. */
static int64_t find_fault(const index_search *search, int axis, int64_t start)
{
    const index_view *view = search->view;
    if (axis == view->shape.rank)
        return is_index(search, array_value(search->array, start)) ? NOWHERE : start;
    bool is_last = axis + 1 == view->shape.rank;
    for (int64_t i = 0; i < view->shape.dims[axis]; i++, start += view->strides[axis]) {
        int64_t fault = is_last && is_index(search, array_value(search->array, start))
                            ? NOWHERE
                            : find_fault(search, axis + 1, start);
        if (fault != NOWHERE)
            return fault;
    }
    return NOWHERE;
}

bool indices_check(error_state *error, const batch *data, const index_view *view)
{
    const mr_array *array = batch_array(data, view->array);
    bool may_be_rounded = dtype_is_float(array->dtype) && view->limit > MOST_FLOAT_COUNT;
    index_search search = {array, view, (double)(may_be_rounded ? MOST_FLOAT_COUNT : view->limit)};
    int64_t at = find_fault(&search, 0, view->offset);
    if (at == NOWHERE)
        return true;
    double value = array_value(array, at);
    int digits = dtype_is_float(array->dtype) ? 9 : 20;
    if (!view->limit && !dtype_is_float(array->dtype))
        error_set(
            error, MR_BAD_DATA,
            "%s holds %.0f, which float32 would round, and the model computes an index from it in float32; "
            "only add, subtract and multiply ids, or give a quantity as floats",
            array->name, value);
    else if (!view->limit || (value >= search.limit && value < (double)view->limit))
        error_set(error, MR_BAD_DATA,
                  "%s holds the index %.0f as a float, and float32 tells only %" PRId64
                  " apart; give the indices as integers, in a file of arrays",
                  array->name, value, MOST_FLOAT_COUNT);
    else if (view->is_label)
        error_set(error, MR_BAD_DATA,
                  "its label is %.*g, but the model's classes are 0 to %" PRId64
                  "; correct the label, name the classes (--class-names), or give the model a new head with "
                  "more outputs",
                  digits, value, view->limit - 1);
    else
        error_set(error, MR_BAD_DATA,
                  "%s holds %.*g, but the model looks it up in a table with rows 0 to %" PRId64
                  "; use a smaller vocabulary, or a larger table",
                  array->name, digits, value, view->limit - 1);
    return blame_example(error, data, array, at);
}

bool integers_check(error_state *error, const batch *data, size_t array)
{
    const mr_array *integers = batch_array(data, array);
    int64_t count = dtype_size(integers->dtype) < sizeof(int32_t) ? 0 : mr_shape_size(integers->shape);
    for (int64_t at = 0; at < count; at++) {
        if (fabs(array_value(integers, at)) <= INT32_MAX)
            continue;
        error_set(error, MR_BAD_DATA,
                  "%s holds %.0f, but the model computes with it as int32, from -%d to %d; "
                  "number the values from 0, or give them as floats",
                  integers->name, array_value(integers, at), INT32_MAX, INT32_MAX);
        return blame_example(error, data, integers, at);
    }
    return true;
}

static bool holds_two_shares(const mr_array *rows, int64_t start)
{
    double sum = 0;
    int classes = 0;
    for (int64_t at = start; at < start + rows->shape.dims[1]; at++) {
        double share = array_value(rows, at);
        sum += share < 0 ? NAN : share;
        classes += share != 0;
    }
    return classes <= 2 && fabs(sum - 1) < 1e-2; /* they may have been cast to 16 bits */
}

bool mixed_classes_check(error_state *error, const batch *data, size_t array)
{
    const mr_array *rows = batch_array(data, array);
    for (int64_t start = 0; start < mr_shape_size(rows->shape); start += rows->shape.dims[1]) {
        if (holds_two_shares(rows, start))
            continue;
        error_set(error, MR_INVALID_ARGUMENT,
                  "%s has changed since it was mixed, and is no longer the shares of two classes; change it "
                  "before mixing, or remove \"mix_class\" to have the loss take the rows as they are",
                  rows->name);
        return blame_example(error, data, rows, start);
    }
    return true;
}
