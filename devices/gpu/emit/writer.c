/* The frame of every kernel, and the walk over a program's instructions. */
#include "devices/gpu/emit/writer.h"

#include <stdlib.h>
#include <string.h>

/* Leaves room below 2^31 for the items that round a launch up, and for windows that overhang an image. */
#define MOST_NARROW_POSITIONS ((int64_t)1 << 30)

_Static_assert(SPACE_STATE == 0 && SPACE_FEED == 1 && SPACE_RESULT == 2 && SPACE_ARENA == 3 &&
                   SPACE_CONSTANT == 4 && BUFFER_SCRATCH == 5,
               "the preamble lists the buffers in this order");

const char kernel_preamble[] =
    "#define PARAMETERS GLOBAL float *state, GLOBAL float *feed, GLOBAL float *result, \\\n"
    "    GLOBAL float *arena, GLOBAL float *constants, GLOBAL float *scratch, \\\n"
    "    GLOBAL const wide *RESTRICT arguments, wide first_argument, wide items\n"
    "#define ARGUMENT(n) arguments[first_argument + (n)]\n"
    "#define NUMBER(n) ((index)ARGUMENT(n))\n"
    "#define REAL(n) AS_FLOAT((int)ARGUMENT(n))\n"
    "#define BUFFER(b) \\\n"
    "    (b == 0 ? state : b == 1 ? feed : b == 2 ? result : b == 3 ? arena : b == 4 ? constants : scratch)\n"
    "#define ADDRESS(n) (BUFFER(ARGUMENT(n)) + ARGUMENT(n + 1))\n"
    "#define NOT_A_NUMBER AS_FLOAT(0x7fc00000)\n"
    "#define LOWEST (-AS_FLOAT(0x7f800000))\n"
    "FUNCTION float largest(float a, float b)\n"
    "{\n"
    "    return b > a || b != b ? b : a;\n"
    "}\n"
    "FUNCTION unsigned scramble(unsigned bits)\n"
    "{\n"
    "    bits = (bits ^ bits >> 16) * 0x21f0aaadU;\n"
    "    bits = (bits ^ bits >> 15) * 0x735a2d97U;\n"
    "    return bits ^ bits >> 15;\n"
    "}\n"
    /* Narrow values are converted with integers, since not every device has half arithmetic. */
    "#define NARROW(n) ((GLOBAL unsigned short *)BUFFER(ARGUMENT(n)) + ARGUMENT(n + 1))\n"
    "#define from_float32(x) (x)\n"
    "#define to_float32(x) (x)\n"
    "#define from_bfloat16(x) AS_FLOAT((unsigned)(x) << 16)\n"
    "FUNCTION unsigned short to_bfloat16(float x)\n"
    "{\n"
    "    return x != x ? 0x7fc0U : (AS_BITS(x) + 0x7fffU + (AS_BITS(x) >> 16 & 1)) >> 16;\n"
    "}\n"
    "FUNCTION float from_float16(unsigned x)\n"
    "{\n"
    "    const unsigned size = x & 0x7fffU;\n"
    "    const unsigned tiny = AS_BITS((float)size * 0x1p-24f);\n"
    "    const unsigned usual = (size << 13) + (size < 0x7c00U ? 0x38000000U : 0x70000000U);\n"
    "    return AS_FLOAT((size < 0x400U ? tiny : usual) | (x & 0x8000U) << 16);\n"
    "}\n"
    "FUNCTION unsigned short to_float16(float x)\n"
    "{\n"
    "    const unsigned size = AS_BITS(fabs(x));\n"
    "    const unsigned tiny = AS_BITS(fabs(x) + 0.5f) - 0x3f000000U;\n"
    "    const unsigned usual = (size - 0x37fff001U + (size >> 13 & 1)) >> 13;\n"
    "    const unsigned beyond = x != x ? 0x7e00U : 0x7c00U;\n"
    "    return (size < 0x38800000U ? tiny : size < 0x477ff000U ? usual : beyond) |\n"
    "           (AS_BITS(x) >> 16 & 0x8000U);\n"
    "}\n"
    "FUNCTION float dither(float x, float seed, int lacking, float least)\n"
    "{\n"
    "    const unsigned noise = scramble(AS_BITS(x) + scramble(AS_BITS(seed) + 1)) >> (32 - lacking);\n"
    "    const float lift = fabs(x) < least ? least : 0.0f;\n"
    "    const float size = AS_FLOAT((AS_BITS(fabs(x) + lift) + noise) >> lacking << lacking) - lift;\n"
    "    return x != x ? x : copysign(size, x);\n"
    "}\n";

void kernel_begin(kernel_writer *writer)
{
    writer->source.length = 0;
    writer->first_argument = writer->out->arguments.count;
    text_append(&writer->source,
                "typedef %s index;\n"
                "KERNEL void " KERNEL_NAME "(PARAMETERS)\n"
                "{\n"
                "const index item = ITEM;\n"
                "if (item >= (index)items)\n"
                "    return;\n",
                writer->is_wide ? "wide" : "int");
}

void kernel_end(kernel_writer *writer, const char *last_lines, int64_t items)
{
    launch_list *out = writer->out;
    text_append(&writer->source, "%s}\n", last_lines);
    if (out->memory.error->code || !items)
        return;
    const char *source = text_string(&writer->source);
    size_t kernel = 0;
    while (kernel < out->sources.count && strcmp(out->sources.items[kernel], source) != 0)
        kernel++;
    if (kernel == out->sources.count)
        (void)LIST_PUSH(&out->memory, &out->sources, arena_string(&out->memory, source));
    launch next = {writer->instruction, NULL, kernel, (int64_t)writer->first_argument, items};
    (void)LIST_PUSH(&out->memory, &out->launches, next);
}

int kernel_number(kernel_writer *writer, int64_t value)
{
    int place = (int)(writer->out->arguments.count - writer->first_argument);
    (void)LIST_PUSH(&writer->out->memory, &writer->out->arguments, value);
    return place;
}

int kernel_real(kernel_writer *writer, float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return kernel_number(writer, bits);
}

void kernel_write_address(kernel_writer *writer, const operand *values)
{
    int place = kernel_number(writer, values->space);
    kernel_number(writer, values->offset);
    text_append(&writer->source, "%s(%d)", dtype_is_narrow(values->dtype) ? "NARROW" : "ADDRESS", place);
}

void kernel_name_number(kernel_writer *writer, const char *name, int64_t value)
{
    text_append(&writer->source, "const index %s = NUMBER(%d);\n", name, kernel_number(writer, value));
}

void kernel_name_address(kernel_writer *writer, const char *name, const operand *values)
{
    text *source = &writer->source;
    const char *type = mr_dtype_name(values->dtype);
    text_append(source, "GLOBAL %s *%s = ", dtype_is_narrow(values->dtype) ? "unsigned short" : "float",
                name);
    kernel_write_address(writer, values);
    text_append(source, ";\n#define from_%s from_%s\n#define to_%s to_%s\n", name, type, name, type);
}

operand kernel_scratch(kernel_writer *writer, mr_shape shape)
{
    operand room = {.space = (space)BUFFER_SCRATCH, .offset = writer->scratch_used, .shape = shape};
    int64_t size = 1;
    for (int axis = shape.rank - 1; axis >= 0; size *= shape.dims[axis--])
        room.strides[axis] = size;
    writer->scratch_used += size;
    if (writer->scratch_used > writer->out->scratch_size)
        writer->out->scratch_size = writer->scratch_used;
    return room;
}

static bool needs_wide_positions(const operand *operands, int count)
{
    for (const operand *next = operands; next < operands + count; next++) {
        int64_t reach = 0;
        for (int axis = 0; axis < next->shape.rank; axis++)
            reach += llabs(next->strides[axis]) * (next->shape.dims[axis] - 1);
        if (reach >= MOST_NARROW_POSITIONS || mr_shape_size(next->shape) >= MOST_NARROW_POSITIONS)
            return true;
    }
    return false;
}

bool launches_emit(launch_list *out, error_state *error, const program *source, int64_t least_blas_work)
{
    static instruction_writer *const writers[OP_COUNT] = {
        [OP_MAP] = write_expression, [OP_REDUCE] = write_expression, [OP_MATMUL] = write_product,
        [OP_RANDOM] = write_random,  [OP_GATHER] = write_gather,     [OP_SCATTER_ADD] = write_scatter_add,
        [OP_UNFOLD] = write_unfold,  [OP_FOLD] = write_fold,
    };
    *out = (launch_list){.memory = {.error = error}};
    kernel_writer writer = {.out = out,
                            .program = source,
                            .least_blas_work = least_blas_work,
                            .source = {.memory = &out->memory}};
    for (; writer.instruction < source->instructions.count && !error->code; writer.instruction++) {
        const instruction *kernel = &source->instructions.items[writer.instruction];
        const operand *operands = instruction_inputs(source, kernel);
        writer.is_wide = needs_wide_positions(operands, kernel->input_count + kernel->output_count);
        writer.scratch_used = 0;
        writers[kernel->op](&writer, kernel, operands);
    }
    return !error->code;
}
