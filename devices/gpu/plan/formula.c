/* A fused expression as source. */
#include "devices/gpu/plan/formula.h"

/* `$0`, `$1` and `$2` stand for a step's arguments. */
static const char *const spellings[SCALAR_COUNT] = {
    [SCALAR_COPY] = "$0",
    [SCALAR_NEGATIVE] = "-$0",
    [SCALAR_ABS] = "fabs($0)",
    [SCALAR_FLOOR] = "floor($0)",
    [SCALAR_SQRT] = "sqrt($0)",
    [SCALAR_RSQRT] = "1.0f / sqrt($0)",
    [SCALAR_EXP] = "exp($0)",
    [SCALAR_LOG] = "log($0)",
    [SCALAR_LOG1P] = "log1p($0)",
    [SCALAR_SIN] = "sin($0)",
    [SCALAR_COS] = "cos($0)",
    [SCALAR_TANH] = "tanh($0)",
    [SCALAR_SIGMOID] = "sigmoid($0)",
    [SCALAR_ERF] = "erf($0)",
    [SCALAR_GELU] = "0.5f * $0 * erfc(-0.70710678f * $0)",
    [SCALAR_GELU_SLOPE] = ("0.5f * erfc(-0.70710678f * $0) + "
                           "(fabs($0) < 20.0f ? 0.39894228f * $0 : 0.0f) * exp(-0.5f * $0 * $0)"),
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

formula formula_of(const program *owner, const instruction *kernel)
{
    return (formula){instruction_inputs(owner, kernel), kernel->input_count, kernel->output_count,
                     &owner->steps.items[kernel->first_step], .step_count = kernel->step_count};
}

unsigned formula_reduced_axes(const formula *f)
{
    unsigned axes = 0;
    for (int i = 0; i < f->output_count; i++) {
        const operand *output = &f->operands[f->input_count + i];
        for (int axis = 0; output->combine && axis < output->shape.rank; axis++)
            axes |= (unsigned)!output->strides[axis] << axis;
    }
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
    text_append(&writer->code, "index %s_rest = %s;\n", position, position);
    for (int axis = MR_MAX_RANK - 1; axis >= 0; axis--) {
        if (!(axes >> axis & 1))
            continue;
        axes ^= 1U << axis;
        text_append(&writer->code, "const index c%d = ", axis);
        if (axes)
            text_append(&writer->code, "take_coordinate(&%s_rest, NUMBER(%d));\n", position,
                        kernel_number(writer, shape.dims[axis]));
        else
            text_append(&writer->code, "%s_rest;\n", position);
    }
}

/* Where a formula is being written. */
typedef struct site {
    kernel_writer *writer;
    int lanes;
    bool has_position;
} site;

/* A pointer to the operand's value in the first lane. */
static void write_pointer(site at, const operand *values)
{
    text *code = &at.writer->code;
    kernel_address(at.writer, code, values);
    if (at.has_position && is_row_major(values)) {
        text_append(code, " + position");
        return;
    }
    text_append(code, " + (0");
    for (int axis = 0; axis < values->shape.rank; axis++) {
        if (values->strides[axis] == 1)
            text_append(code, " + c%d", axis);
        else if (values->strides[axis])
            text_append(code, " + c%d * NUMBER(%d)", axis, kernel_number(at.writer, values->strides[axis]));
    }
    text_append(code, ")");
}

/* Moves the lanes between an operand and the array of its number: at once if they are aligned, else one by
 * one. */
static void write_transfer(site at, const operand *values, int number, bool stores)
{
    text *code = &at.writer->code;
    int last = values->shape.rank - 1;
    int lanes = (int)smaller(at.lanes, lanes_of(values, last));
    text_append(code, "UNROLL (int lane = 0; lane < %d; lane += %d)\n    %s_%s(%d, ", at.lanes, lanes,
                stores ? "store" : "load", mr_dtype_name(values->dtype), lanes);
    text_append(code, "values%d + lane, ", number);
    write_pointer(at, values);
    if (lanes < at.lanes && values->strides[last])
        text_append(code, " + lane * NUMBER(%d)", kernel_number(at.writer, values->strides[last]));
    text_append(code, ");\n");
}

static bool is_at_hand(const formula *f, const operand *input)
{
    return f->product && operands_start_together(f->product, input);
}

static void write_step(kernel_writer *writer, const formula *f, const scalar_step *next)
{
    text *code = &writer->code;
    if (next->op == SCALAR_CONSTANT) {
        text_append(code, "REAL(%d)", kernel_real(writer, next->constant));
    } else if (next->op == SCALAR_INPUT && is_at_hand(f, &f->operands[next->arguments[0]])) {
        text_append(code, "product[lane]");
    } else if (next->op == SCALAR_INPUT) {
        text_append(code, "values%d[lane]", next->arguments[0]);
    } else {
        for (const char *letter = spellings[next->op]; *letter; letter++) {
            if (*letter == '$')
                text_append(code, "v%d", next->arguments[*++letter - '0']);
            else
                text_append_bytes(code, letter, 1);
        }
    }
}

static void write_arithmetic(site at, const formula *f)
{
    text *code = &at.writer->code;
    text_append(code, "UNROLL (int lane = 0; lane < %d; lane++) {\n", at.lanes);
    for (int i = 0; i < f->step_count; i++) {
        text_append(code, "    const float v%d = ", i);
        write_step(at.writer, f, &f->steps[i]);
        text_append(code, ";\n");
    }
    for (int i = f->input_count; i < f->input_count + f->output_count; i++) {
        const operand *output = &f->operands[i];
        if (output->combine && !at.has_position)
            text_append(code, "    total%d[lane] = combined(%d, total%d[lane], v%d);\n", i,
                        output->combine == COMBINE_MAX, i, output->step);
        else
            text_append(code, "    values%d[lane] = v%d;\n", i, output->step);
    }
    text_append(code, "}\n");
}

/* All reading comes before any writing, since an output may lie on an input. */
static void write_body(site at, const formula *f)
{
    for (int i = 0; i < f->input_count + f->output_count; i++)
        text_append(&at.writer->code, "float values%d[%d];\n", i, at.lanes);
    for (int i = 0; i < f->input_count; i++)
        if (!is_at_hand(f, &f->operands[i]))
            write_transfer(at, &f->operands[i], i, false);
    write_arithmetic(at, f);
    for (int i = f->input_count; i < f->input_count + f->output_count; i++)
        if (at.has_position || !f->operands[i].combine)
            write_transfer(at, &f->operands[i], i, true);
}

static unsigned every_axis(const formula *f)
{
    return (1U << f->operands->shape.rank) - 1;
}

void formula_write_at_position(kernel_writer *writer, const formula *f, int lanes)
{
    write_coordinates(writer, "position", f->operands->shape, every_axis(f));
    write_body((site){writer, lanes, .has_position = true}, f);
}

void formula_write_at_term(kernel_writer *writer, const formula *f, int lanes)
{
    unsigned reduced = formula_reduced_axes(f);
    write_coordinates(writer, "result", f->operands->shape, every_axis(f) & ~reduced);
    write_coordinates(writer, "term", f->operands->shape, reduced);
    write_body((site){writer, lanes, .has_position = false}, f);
}

void formula_write_map(kernel_writer *writer, const formula *f, int lanes)
{
    text_append(&writer->code,
                "FUNCTION void evaluate(PARAMETERS, index position, const float *product)\n{\n");
    formula_write_at_position(writer, f, lanes);
    text_append(&writer->code, "}\n");
}
