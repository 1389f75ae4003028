/* Kernels for fused expressions and their reductions.
 *
 * An item of a map takes one position. An item of a reduction takes every n-th term of one result, and if n
 * is more than 1, further launches combine those parts in the same way. */
#include "devices/gpu/emit/writer.h"

enum {
    LEAST_TERMS = 64,     /* an item takes this many, if there are that many */
    MOST_ITEMS = 1 << 18, /* enough to fill a device; past that, each takes more terms */
};

typedef struct formula {
    const operand *operands;
    int input_count, output_count;
    const scalar_step *steps;
    int step_count;
} formula;

/* `$0`, `$1` and `$2` stand for a step's arguments. */
static const char *const spellings[SCALAR_COUNT] = {
    [SCALAR_COPY] = "$0",
    [SCALAR_NEGATIVE] = "-$0",
    [SCALAR_ABS] = "fabs($0)",
    [SCALAR_FLOOR] = "floor($0)",
    [SCALAR_SQRT] = "sqrt($0)",
    [SCALAR_EXP] = "exp($0)",
    [SCALAR_LOG] = "log($0)",
    [SCALAR_LOG1P] = "log1p($0)",
    [SCALAR_SIN] = "sin($0)",
    [SCALAR_COS] = "cos($0)",
    [SCALAR_TANH] = "tanh($0)",
    [SCALAR_SIGMOID] = "1.0f / (1.0f + exp(-$0))",
    [SCALAR_ERF] = "erf($0)",
    [SCALAR_TO_FLOAT16] = "from_float16(to_float16($0))",
    [SCALAR_TO_BFLOAT16] = "from_bfloat16(to_bfloat16($0))",
    [SCALAR_ADD] = "$0 + $1",
    [SCALAR_SUBTRACT] = "$0 - $1",
    [SCALAR_MULTIPLY] = "$0 * $1",
    [SCALAR_DIVIDE] = "$0 / $1",
    [SCALAR_POWER] = "pow($0, $1)",
    [SCALAR_MAXIMUM] = "$1 > $0 ? $1 : $0",
    [SCALAR_MINIMUM] = "$1 < $0 ? $1 : $0",
    [SCALAR_LESS] = "$0 < $1 ? 1.0f : 0.0f",
    [SCALAR_LESS_EQUAL] = "$0 <= $1 ? 1.0f : 0.0f",
    [SCALAR_EQUAL] = "$0 == $1 ? 1.0f : 0.0f",
    [SCALAR_DITHER_FLOAT16] = "dither($0, $1, 13, 0x1p-14f)",
    [SCALAR_DITHER_BFLOAT16] = "dither($0, $1, 16, 0.0f)",
    [SCALAR_WHERE] = "$0 != 0.0f ? $1 : $2",
    [SCALAR_TO_INTEGER] = "to_integer($0)",
    [SCALAR_FROM_INTEGER] = "from_integer(INTEGER($0))",
    [SCALAR_ADD_INTEGERS] = "CALCULATE($0, +, $1)",
    [SCALAR_SUBTRACT_INTEGERS] = "CALCULATE($0, -, $1)",
    [SCALAR_MULTIPLY_INTEGERS] = "CALCULATE($0, *, $1)",
    [SCALAR_LESS_INTEGERS] = "COMPARE($0, <, $1)",
    [SCALAR_LESS_EQUAL_INTEGERS] = "COMPARE($0, <=, $1)",
    [SCALAR_EQUAL_INTEGERS] = "COMPARE($0, ==, $1)",
};

static unsigned every_axis(mr_shape shape)
{
    return (1U << shape.rank) - 1;
}

static unsigned repeated_axes(const operand *values)
{
    unsigned axes = 0;
    for (int axis = 0; axis < values->shape.rank; axis++)
        axes |= (unsigned)!values->strides[axis] << axis;
    return axes;
}

static bool is_row_major(const operand *values)
{
    int64_t size = 1;
    for (int axis = values->shape.rank - 1; axis >= 0; size *= values->shape.dims[axis--])
        if (values->strides[axis] != size)
            return false;
    return true;
}

/* Declares c0, c1 and so on: the coordinates, along `axes`, of a row-major position among those axes. */
static void write_coordinates(kernel_writer *writer, const char *position, mr_shape shape, unsigned axes)
{
    text_append(&writer->source, "index rest = %s;\n", position);
    for (int axis = MR_MAX_RANK - 1; axis >= 0; axis--) {
        if (!(axes >> axis & 1))
            continue;
        axes ^= 1U << axis;
        if (!axes) {
            text_append(&writer->source, "const index c%d = rest;\n", axis);
            continue;
        }
        int size = kernel_number(writer, shape.dims[axis]);
        text_append(&writer->source, "const index c%d = rest %% NUMBER(%d);\nrest /= NUMBER(%d);\n", axis,
                    size, size);
    }
}

static void write_element(kernel_writer *writer, const operand *values, unsigned axes)
{
    kernel_write_address(writer, values);
    text_append(&writer->source, "[0");
    for (int axis = 0; axis < values->shape.rank; axis++)
        if (axes >> axis & 1)
            text_append(&writer->source, " + c%d * NUMBER(%d)", axis,
                        kernel_number(writer, values->strides[axis]));
    text_append(&writer->source, "]");
}

/* The operand's value at the position in hand, which in a map is the item. */
static void write_access(kernel_writer *writer, const operand *values, bool is_map)
{
    unsigned axes = every_axis(values->shape);
    if (is_map && is_row_major(values)) {
        kernel_write_address(writer, values);
        text_append(&writer->source, "[item]");
    } else {
        write_element(writer, values, repeated_axes(values) == axes ? 0 : axes);
    }
}

static void write_load(kernel_writer *writer, const operand *values, bool is_map)
{
    text_append(&writer->source, "from_%s(", mr_dtype_name(values->dtype));
    write_access(writer, values, is_map);
    text_append(&writer->source, ")");
}

static void write_operation(text *source, const scalar_step *next)
{
    for (const char *letter = spellings[next->op]; *letter; letter++) {
        if (*letter == '$')
            text_append(source, "v%d", next->arguments[*++letter - '0']);
        else
            text_append_bytes(source, letter, 1);
    }
}

/* All reading comes before any writing, since an output may lie on an input. */
static void write_position(kernel_writer *writer, const formula *f, bool is_map)
{
    text *source = &writer->source;
    for (int i = 0; i < f->step_count; i++) {
        const scalar_step *next = &f->steps[i];
        text_append(source, "const float v%d = ", i);
        if (next->op == SCALAR_INPUT)
            write_load(writer, &f->operands[next->arguments[0]], is_map);
        else if (next->op == SCALAR_CONSTANT)
            text_append(source, "REAL(%d)", kernel_real(writer, next->constant));
        else
            write_operation(source, next);
        text_append(source, ";\n");
    }
    for (int i = 0; i < f->output_count; i++) {
        const operand *output = &f->operands[f->input_count + i];
        if (is_map || !output->combine) {
            write_access(writer, output, is_map);
            text_append(source, " = to_%s(v%d);\n", mr_dtype_name(output->dtype), output->step);
        } else if (output->combine == COMBINE_SUM) {
            text_append(source, "total%d += v%d;\n", i, output->step);
        } else {
            text_append(source, "total%d = largest(total%d, v%d);\n", i, i, output->step);
        }
    }
}

static void write_map(kernel_writer *writer, const formula *f)
{
    mr_shape shape = f->operands[0].shape;
    kernel_begin(writer);
    write_coordinates(writer, "item", shape, every_axis(shape));
    write_position(writer, f, true);
    kernel_end(writer, "", mr_shape_size(shape));
}

/* How a reduction is shared out. Its items have the kept axes, and the parts along the last reduced axis. */
typedef struct division {
    unsigned reduced, item_axes;
    int part_axis;
    int64_t terms, parts; /* of each result */
    mr_shape items;
} division;

static division divide(mr_shape shape, unsigned reduced)
{
    division plan = {.reduced = reduced, .terms = 1, .items = shape};
    for (int axis = 0; axis < shape.rank; axis++)
        if (reduced >> axis & 1) {
            plan.terms *= shape.dims[axis];
            plan.items.dims[axis] = 1;
            plan.part_axis = axis;
        }
    int64_t share = mr_shape_size(shape) / MOST_ITEMS;
    plan.parts = divide_up(plan.terms, larger(share, LEAST_TERMS));
    plan.items.dims[plan.part_axis] = plan.parts;
    plan.item_axes = (every_axis(shape) & ~reduced) | 1U << plan.part_axis;
    return plan;
}

/* Inside the loop, a coordinate of the term hides that of the part. */
static void write_terms(kernel_writer *writer, const formula *f, const division *plan)
{
    text *source = &writer->source;
    write_coordinates(writer, "item", plan->items, plan->item_axes);
    for (int i = 0; i < f->output_count; i++) {
        combine how = f->operands[f->input_count + i].combine;
        if (how)
            text_append(source, "float total%d = %s;\n", i, how == COMBINE_SUM ? "0.0f" : "LOWEST");
    }
    kernel_name_number(writer, "terms", plan->terms);
    kernel_name_number(writer, "parts", plan->parts);
    text_append(source, "for (index term = c%d; term < terms; term += parts) {\n", plan->part_axis);
    write_coordinates(writer, "term", f->operands[0].shape, plan->reduced);
    write_position(writer, f, false);
    text_append(source, "}\n");
}

/* Launches one round. If it leaves parts, those of output i are in parts[i]. */
static void write_round(kernel_writer *writer, const formula *f, const division *plan, operand *parts)
{
    const operand *outputs = f->operands + f->input_count;
    kernel_begin(writer);
    write_terms(writer, f, plan);
    for (int i = 0; i < f->output_count; i++) {
        if (!outputs[i].combine)
            continue;
        parts[i] = plan->parts > 1 ? kernel_scratch(writer, plan->items) : outputs[i];
        write_element(writer, &parts[i], plan->item_axes);
        text_append(&writer->source, " = to_%s(total%d);\n", mr_dtype_name(parts[i].dtype), i);
    }
    kernel_end(writer, "", mr_shape_size(plan->items));
}

void write_combination(kernel_writer *writer, operand parts, operand result, combine how)
{
    static const scalar_step input = {.op = SCALAR_INPUT};
    result.step = 0;
    result.combine = how;
    for (bool is_done = false; !is_done;) {
        result.shape = parts.shape;
        division plan = divide(parts.shape, repeated_axes(&result));
        write_round(writer, &(formula){(operand[]){parts, result}, 1, 1, &input, 1}, &plan, &parts);
        is_done = plan.parts <= 1;
    }
}

void write_zeros(kernel_writer *writer, const operand *values)
{
    operand all = {values->space, values->offset, MR_SHAPE(mr_shape_size(values->shape)), .strides = {1},
                   .advance = values->advance};
    write_map(writer, &(formula){&all, 0, 1, &(scalar_step){.op = SCALAR_CONSTANT}, 1});
}

void write_expression(kernel_writer *writer, const instruction *kernel, const operand *operands)
{
    formula f = {operands, kernel->input_count, kernel->output_count,
                 &writer->program->steps.items[kernel->first_step], kernel->step_count};
    const operand *outputs = operands + f.input_count;
    unsigned reduced = 0;
    for (int i = 0; i < f.output_count; i++)
        reduced |= outputs[i].combine ? repeated_axes(&outputs[i]) : 0;
    if (!reduced) {
        write_map(writer, &f);
        return;
    }
    division plan = divide(operands->shape, reduced);
    operand parts[MOST_FUSED];
    write_round(writer, &f, &plan, parts);
    for (int i = 0; plan.parts > 1 && i < f.output_count; i++)
        if (outputs[i].combine)
            write_combination(writer, parts[i], outputs[i], outputs[i].combine);
}
