/* What each instruction means, in the plainest loops and in double precision. */
#include "tests/devices/reference.h"

#include <math.h>
#include <string.h>

typedef struct call {
    const instruction *kernel;
    const operand *operands;
    const scalar_step *steps;
    const float *before;
    double *after;
} call;

/* The distance between a narrow type's values near x. */
static double narrow_step(double x, mr_dtype dtype)
{
    bool is_half = dtype == MR_FLOAT16;
    return exp2(fmax(logb(x), is_half ? -14 : -126) - (is_half ? 10 : 7));
}

double reference_rounded(double x, mr_dtype dtype)
{
    if (!dtype_is_narrow(dtype) || !isfinite(x))
        return x;
    double nearest = nearbyint(x / narrow_step(x, dtype)) * narrow_step(x, dtype);
    return fabs(nearest) < (dtype == MR_FLOAT16 ? 0x1p16 : 0x1p128) ? nearest : copysign(INFINITY, x);
}

static double dithered(float x, float seed, mr_dtype dtype)
{
    if (!isfinite(x))
        return x;
    uint32_t bits[2];
    memcpy(bits, (float[]){x, seed}, sizeof bits);
    double step = narrow_step(x, dtype);
    double size = fabsf(x);
    if (dtype == MR_FLOAT16 && size < 0x1p-14)
        size = (float)(size + 0x1p-14) - 0x1p-14;
    int lacking = dtype == MR_FLOAT16 ? 13 : 16;
    double chance = ldexp(rounding_noise(bits[0], bits[1]) >> (32 - lacking), -lacking);
    return copysign(floor(size / step + chance) * step, x);
}

int64_t reference_integer(double carrier)
{
    int32_t integer;
    memcpy(&integer, &(float){(float)carrier}, sizeof integer);
    return integer;
}

float reference_carrier(double whole)
{
    float carrier;
    memcpy(&carrier, &(int32_t){fabs(whole) <= INT32_MAX ? (int32_t)whole : NO_INTEGER}, sizeof carrier);
    return carrier;
}

static double number_in(double carrier)
{
    return reference_integer(carrier) == NO_INTEGER ? NAN : (double)reference_integer(carrier);
}

static double on_integers(scalar_operation op, double a, double b)
{
    const double formulas[SCALAR_COUNT] = {
        [SCALAR_FROM_INTEGER] = a,
        [SCALAR_ADD_INTEGERS] = reference_carrier(a + b),
        [SCALAR_SUBTRACT_INTEGERS] = reference_carrier(a - b),
        [SCALAR_MULTIPLY_INTEGERS] = reference_carrier(a * b),
        [SCALAR_LESS_INTEGERS] = a < b,
        [SCALAR_LESS_EQUAL_INTEGERS] = a <= b,
        [SCALAR_EQUAL_INTEGERS] = a == b,
    };
    return formulas[op];
}

double reference_scalar(scalar_operation op, double a, double b, double c)
{
    if (op == SCALAR_TO_INTEGER)
        return reference_carrier(floor(a));
    if (op == SCALAR_FROM_INTEGER || (op >= SCALAR_ADD_INTEGERS && op <= SCALAR_EQUAL_INTEGERS))
        return on_integers(op, number_in(a), number_in(b));
    static double (*const functions[SCALAR_COUNT])(double) = {
        [SCALAR_ABS] = fabs,  [SCALAR_FLOOR] = floor, [SCALAR_SQRT] = sqrt, [SCALAR_EXP] = exp,
        [SCALAR_LOG] = log,   [SCALAR_LOG1P] = log1p, [SCALAR_SIN] = sin,   [SCALAR_COS] = cos,
        [SCALAR_TANH] = tanh, [SCALAR_ERF] = erf,
    };
    const double formulas[SCALAR_COUNT] = {
        [SCALAR_COPY] = a,
        [SCALAR_NEGATIVE] = -a,
        [SCALAR_RSQRT] = 1 / sqrt(a),
        [SCALAR_ADD] = a + b,
        [SCALAR_SUBTRACT] = a - b,
        [SCALAR_MULTIPLY] = a * b,
        [SCALAR_DIVIDE] = a / b,
        [SCALAR_MAXIMUM] = b > a ? b : a,
        [SCALAR_MINIMUM] = b < a ? b : a,
        [SCALAR_LESS] = a < b,
        [SCALAR_LESS_EQUAL] = a <= b,
        [SCALAR_EQUAL] = a == b,
        [SCALAR_WHERE] = a != 0 ? b : c,
    };
    if (op == SCALAR_TO_FLOAT16 || op == SCALAR_TO_BFLOAT16)
        return reference_rounded(a, op == SCALAR_TO_FLOAT16 ? MR_FLOAT16 : MR_BFLOAT16);
    if (op == SCALAR_DITHER_FLOAT16 || op == SCALAR_DITHER_BFLOAT16)
        return dithered(a, b, op == SCALAR_DITHER_FLOAT16 ? MR_FLOAT16 : MR_BFLOAT16);
    if (op == SCALAR_GELU)
        return a * erfc(-a / M_SQRT2) / 2;
    if (op == SCALAR_GELU_SLOPE)
        return erfc(-a / M_SQRT2) / 2 + (isinf(a) ? 0 : a * exp(-a * a / 2) / sqrt(2 * M_PI));
    if (op == SCALAR_SIGMOID)
        return 1 / (1 + exp(-a));
    return op == SCALAR_POWER ? pow(a, b) : functions[op] ? functions[op](a) : formulas[op];
}

/* Where the value at a row-major position lies. */
static int64_t place(const operand *given, int64_t position)
{
    int64_t offset = given->offset;
    for (int axis = given->shape.rank - 1; axis >= 0; position /= given->shape.dims[axis--])
        offset += position % given->shape.dims[axis] * given->strides[axis];
    return offset;
}

static double input(const call *self, int index, int64_t position)
{
    return self->before[place(&self->operands[index], position)];
}

static double *output(const call *self, int64_t position)
{
    return &self->after[self->operands[self->kernel->input_count].offset + position];
}

/* Each step is rounded to float32, so that comparisons fall as they do on a device. */
static void evaluate_position(const call *self, int64_t position)
{
    float values[MOST_STEPS] = {0};
    for (int i = 0; i < self->kernel->step_count; i++) {
        const scalar_step *next = &self->steps[i];
        const int32_t *of = next->arguments;
        values[i] = next->op == SCALAR_INPUT ? input(self, of[0], position)
                    : next->op == SCALAR_CONSTANT
                        ? next->constant
                        : reference_scalar(next->op, values[of[0]], values[of[1]], values[of[2]]);
    }
    for (int i = 0; i < self->kernel->output_count; i++) {
        const operand *result = &self->operands[self->kernel->input_count + i];
        double *to = &self->after[place(result, position)];
        double value = values[result->step];
        if (result->combine == COMBINE_SUM)
            *to += value;
        else if (!result->combine || value > *to || isnan(value))
            *to = reference_rounded(value, result->dtype);
    }
}

static void expression(const call *self)
{
    int64_t size = mr_shape_size(self->operands[0].shape);
    for (int i = 0; i < self->kernel->output_count; i++) {
        const operand *result = &self->operands[self->kernel->input_count + i];
        for (int64_t position = 0; position < size; position++)
            self->after[place(result, position)] = result->combine == COMBINE_MAX ? -INFINITY : 0;
    }
    for (int64_t position = 0; position < size; position++)
        evaluate_position(self, position);
}

static void matmul(const call *self)
{
    const operand *a = &self->operands[0];
    const operand *b = &self->operands[1];
    int64_t rows = a->shape.dims[1];
    int64_t depth = a->shape.dims[2];
    int64_t columns = b->shape.dims[2];
    for (int64_t row = 0; row < a->shape.dims[0] * rows; row++)
        for (int64_t k = 0; k < depth; k++) {
            double factor = input(self, 0, row * depth + k);
            const float *line = &self->before[place(b, (row / rows * depth + k) * columns)];
            for (int64_t j = 0; j < columns; j++)
                *output(self, row * columns + j) += factor * line[j * b->strides[2]];
        }
}

static void gather_or_scatter(const call *self)
{
    bool gathers = self->kernel->op == OP_GATHER;
    const int64_t *table = self->operands[gathers ? 0 : 2].shape.dims;
    for (int64_t i = 0; i < self->operands[1].shape.dims[0]; i++)
        for (int64_t j = 0; j < table[1]; j++) {
            int64_t index = reference_integer(input(self, 1, i));
            bool is_inside = index >= 0 && index < table[0];
            if (gathers)
                *output(self, i * table[1] + j) = is_inside ? input(self, 0, index * table[1] + j)
                                                  : self->operands[0].dtype == MR_INT32
                                                      ? reference_carrier(NAN)
                                                      : NAN;
            else if (is_inside && self->kernel->op == OP_STORE_ROWS)
                *output(self, index * table[1] + j) = input(self, 0, i * table[1] + j);
            else if (is_inside)
                *output(self, index * table[1] + j) += input(self, 0, i * table[1] + j);
        }
}

static void unique(const call *self)
{
    for (int64_t i = 0; i < self->operands[0].shape.dims[0]; i++) {
        int64_t first = 0;
        while (reference_integer(input(self, 0, first)) != reference_integer(input(self, 0, i)))
            first++;
        *output(self, i) = reference_carrier((double)first);
        self->after[self->operands[2].offset + i] = first == i ? input(self, 0, i) : reference_carrier(NAN);
    }
}

/* The pixel under one cell of one window, or -1 if that lies outside the image. */
static int64_t pixel_under(const window *sliding, const int64_t *images, const int64_t *positions,
                           int64_t position, int64_t cell)
{
    int64_t y = position / positions[2] % positions[1] * sliding->stride[0] +
                cell / sliding->size[1] * sliding->dilation[0] - sliding->before[0];
    int64_t x = position % positions[2] * sliding->stride[1] +
                cell % sliding->size[1] * sliding->dilation[1] - sliding->before[1];
    int64_t image = position / positions[2] / positions[1];
    return y < 0 || y >= images[1] || x < 0 || x >= images[2] ? -1 : (image * images[1] + y) * images[2] + x;
}

static void unfold_or_fold(const call *self)
{
    bool folds = self->kernel->op == OP_FOLD;
    const window *sliding = &self->kernel->attributes.window;
    const int64_t *images = self->operands[folds].shape.dims;
    mr_shape windows = self->operands[!folds].shape;
    int64_t cells = sliding->size[0] * sliding->size[1];
    for (int64_t i = 0; i < mr_shape_size(windows); i++) {
        int64_t pixel =
            pixel_under(sliding, images, windows.dims, i / images[3] / cells, i / images[3] % cells);
        int64_t position = pixel * images[3] + i % images[3];
        if (!folds)
            *output(self, i) = pixel < 0 ? sliding->fill : input(self, 0, position);
        else if (pixel >= 0)
            *output(self, position) += input(self, 0, i);
    }
}

static void random_values(const call *self)
{
    for (int64_t i = 0; i < mr_shape_size(self->operands[1].shape); i++)
        *output(self, i) =
            random_element(&self->before[self->operands[0].offset], self->kernel->attributes.stream, i);
}

void reference_run(const program *source, const instruction *kernel, const float *before, double *after)
{
    static void (*const meanings[OP_COUNT])(const call *) = {
        [OP_MAP] = expression,
        [OP_REDUCE] = expression,
        [OP_MATMUL] = matmul,
        [OP_GATHER] = gather_or_scatter,
        [OP_SCATTER_ADD] = gather_or_scatter,
        [OP_STORE_ROWS] = gather_or_scatter,
        [OP_UNIQUE] = unique,
        [OP_UNFOLD] = unfold_or_fold,
        [OP_FOLD] = unfold_or_fold,
        [OP_RANDOM] = random_values,
    };
    const scalar_step *steps = kernel->step_count ? &source->steps.items[kernel->first_step] : NULL;
    call self = {kernel, instruction_inputs(source, kernel), steps, before, after};
    int64_t size = mr_shape_size(instruction_outputs(source, kernel)->shape);
    for (int64_t i = 0; !kernel->step_count && kernel->op != OP_STORE_ROWS && i < size; i++)
        *output(&self, i) = 0;
    meanings[kernel->op](&self);
}
