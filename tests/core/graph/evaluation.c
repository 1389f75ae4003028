/* What a graph of primitives means: one tensor at a time, in double precision, with no views or strides. */
#include "tests/core/graph/evaluation.h"

#include "core/loops/body.h"
#include "tests/devices/reference.h"

#include <math.h>
#include <string.h>

typedef struct position {
    int64_t at[MR_MAX_RANK];
} position;

static position position_of(int64_t index, mr_shape shape)
{
    position place = {0};
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        place.at[axis] = index % shape.dims[axis];
        index /= shape.dims[axis];
    }
    return place;
}

/* An axis of size 1 stands for every position along it. */
static int64_t index_of(const int64_t *at, mr_shape shape)
{
    int64_t index = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        index = index * shape.dims[axis] + (shape.dims[axis] > 1 ? at[axis] : 0);
    return index;
}

static int64_t index_in_region(int64_t index, const region *where, mr_shape part, mr_shape whole)
{
    position place = position_of(index, part);
    for (int axis = 0; axis < part.rank; axis++)
        place.at[axis] = where->start[axis] + place.at[axis] * where->step[axis];
    return index_of(place.at, whole);
}

/* Where a cell of the windows lies in the images; -1 if outside. */
static int64_t index_in_images(int64_t index, window sliding, mr_shape windows, mr_shape images)
{
    position cell = position_of(index, windows);
    position pixel = {{cell.at[0], 0, 0, cell.at[5]}};
    for (int axis = 0; axis < 2; axis++) {
        int64_t at = cell.at[1 + axis] * sliding.stride[axis] + cell.at[3 + axis] * sliding.dilation[axis] -
                     sliding.before[axis];
        if (at < 0 || at >= images.dims[1 + axis])
            return -1;
        pixel.at[1 + axis] = at;
    }
    return index_of(pixel.at, images);
}

static double concatenated(const mr_tensor *y, position place, double *const *values)
{
    mr_tensor *const *part = y->inputs;
    for (; place.at[y->axis] >= (*part)->shape.dims[y->axis]; part++)
        place.at[y->axis] -= (*part)->shape.dims[y->axis];
    return values[(*part)->id][index_of(place.at, (*part)->shape)];
}

static double product(const mr_tensor *y, position place, const double *a, const double *b)
{
    double sum = 0;
    for (int64_t k = 0; k < y->inputs[0]->shape.dims[2]; k++)
        sum += a[index_of((int64_t[]){place.at[0], place.at[1], k}, y->inputs[0]->shape)] *
               b[index_of((int64_t[]){place.at[0], k, place.at[2]}, y->inputs[1]->shape)];
    return sum;
}

static const double *input_values(const mr_tensor *y, size_t input, double *const *values)
{
    return values[y->inputs[input < y->input_count ? input : 0]->id];
}

/* A value of an operation that pulls from its inputs, or the first value of one that pushes. */
static double pull(const mr_tensor *y, int64_t index, double *const *values)
{
    const double *a = input_values(y, 0, values);
    const double *b = input_values(y, 1, values);
    mr_shape from = y->inputs[0]->shape;
    if (y->op == OP_IDENTITY || y->op == OP_RESHAPE)
        return a[index];
    if (y->op == OP_MAP)
        return reference_scalar(y->scalar, a[index], b[index], input_values(y, 2, values)[index]);
    if (y->op == OP_BROADCAST && from.rank == 0)
        return a[0];
    position place = position_of(index, y->shape);
    switch (y->op) {
    case OP_TRANSPOSE: {
        position source = {0};
        for (int axis = 0; axis < from.rank; axis++)
            source.at[y->order[axis]] = place.at[axis];
        return a[index_of(source.at, from)];
    }
    case OP_BROADCAST:
        return a[index_of(place.at + y->shape.rank - from.rank, from)];
    case OP_SLICE:
        return a[index_in_region(index, &y->region, y->shape, from)];
    case OP_CONCATENATE:
        return concatenated(y, place, values);
    case OP_REDUCE:
        return y->reduce.combine == COMBINE_MAX ? -INFINITY : 0;
    case OP_MATMUL:
        return product(y, place, a, b);
    case OP_GATHER:
        return a[reference_integer(b[place.at[0]]) * from.dims[1] + place.at[1]];
    case OP_UNFOLD: {
        int64_t source = index_in_images(index, y->attributes.window, y->shape, from);
        return source < 0 ? y->attributes.window.fill : a[source];
    }
    default:
        return 0;
    }
}

/* Where a value of the first input goes; -1 if nowhere. */
static int64_t push_target(const mr_tensor *y, int64_t index, double *const *values)
{
    mr_shape from = y->inputs[0]->shape;
    switch (y->op) {
    case OP_PAD:
        return index_in_region(index, &y->region, from, y->shape);
    case OP_REDUCE:
        return index_of(position_of(index, from).at, y->shape);
    case OP_SCATTER_ADD:
        return reference_integer(input_values(y, 1, values)[index / from.dims[1]]) * from.dims[1] +
               index % from.dims[1];
    default:
        return index_in_images(index, y->attributes.window, from, y->shape);
    }
}

static void evaluate_tensor(const mr_tensor *y, const double *state, double *const *values)
{
    double *result = values[y->id];
    for (int64_t i = 0, size = tensor_size(y); i < size; i++)
        result[i] = y->op == OP_CONSTANT   ? y->values[i]
                    : y->op == OP_VARIABLE ? state[y->variable.offset + i]
                                           : pull(y, i, values);
    bool takes_largest = y->op == OP_REDUCE && y->reduce.combine == COMBINE_MAX;
    bool pushes = y->op == OP_PAD || y->op == OP_REDUCE || y->op == OP_SCATTER_ADD || y->op == OP_FOLD;
    for (int64_t i = 0, size = pushes ? tensor_size(y->inputs[0]) : 0; i < size; i++) {
        int64_t target = push_target(y, i, values);
        double value = input_values(y, 0, values)[i];
        if (target >= 0)
            result[target] = takes_largest ? fmax(result[target], value) : result[target] + value;
    }
}

static double **evaluate_all(arena *memory, const tensor_order *tensors, size_t count, const double *state,
                             double *const *arguments);

static void evaluate_scan(arena *memory, const mr_tensor *y, const double *state, double *const *values)
{
    const scan_body *body = y->scan.body;
    double **arguments = arena_allocate(memory, body->tensors.count, sizeof *arguments);
    for (size_t i = 0; i < y->input_count; i++)
        arguments[body->arguments.items[i]->id] = values[y->inputs[i]->id];
    for (int64_t turn = 0; turn < body->steps; turn++) {
        int64_t time = body->reverse ? body->steps - 1 - turn : turn;
        for (size_t i = 0; i < y->input_count; i++)
            if (body_takes_sequence(body, i))
                arguments[body->arguments.items[i]->id] =
                    values[y->inputs[i]->id] + time * tensor_size(body->arguments.items[i]);
        double **step = evaluate_all(memory, &body->tensors, body->tensors.count, state, arguments);
        for (size_t i = 0; i < y->output_count; i++) {
            const mr_tensor *result = body->results.items[i];
            double *output = values[tensor_operand(y, y->input_count + i)->id];
            memcpy(output + (i < body->state_count ? 0 : time * tensor_size(result)), step[result->id],
                   (size_t)tensor_size(result) * sizeof *output);
            if (i < body->state_count)
                arguments[body->arguments.items[i]->id] = step[result->id];
        }
    }
}

static double **evaluate_all(arena *memory, const tensor_order *tensors, size_t count, const double *state,
                             double *const *arguments)
{
    double **values = arena_allocate(memory, count, sizeof *values);
    for (size_t id = 0; id < count; id++)
        values[id] = arguments && arguments[id]
                         ? arguments[id]
                         : arena_allocate(memory, (size_t)tensor_size(tensors->items[id]), sizeof(double));
    for (size_t id = 0; id < count; id++) {
        const mr_tensor *y = tensors->items[id];
        if (y->op == OP_SCAN)
            evaluate_scan(memory, y, state, values);
        else if (y->op != OP_ARGUMENT && y->op != OP_OUTPUT)
            evaluate_tensor(y, state, values);
    }
    return values;
}

double **evaluate(arena *memory, const mr_tensor *last, const double *state)
{
    return evaluate_all(memory, &last->graph->tensors, last->id + 1, state, NULL);
}

double *state_in_doubles(arena *memory, const workbench *bench)
{
    double *state = arena_allocate(memory, bench->state.count, sizeof *state);
    dtype_convert(state, MR_FLOAT64, bench->state.items, MR_FLOAT32, bench->state.count);
    return state;
}

void assert_holds(const workbench *bench, const mr_tensor *variable, const double *expected, double tolerance,
                  const char *name)
{
    const float *got = workbench_values(bench, variable);
    size_t size = (size_t)tensor_size(variable);
    for (size_t i = 0; i < size; i++)
        if (!isfinite(expected[i]) ? got[i] != expected[i]
                                   : !(fabs(got[i] - expected[i]) <= tolerance * fmax(1, fabs(expected[i]))))
            fail_msg("%s: value %zu of %zu is %.8g, not %.8g", name, i, size, got[i], expected[i]);
}
