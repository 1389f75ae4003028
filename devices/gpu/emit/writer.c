/* The frame of every kernel, and the walk over a program's instructions. */
#include "devices/gpu/emit/writer.h"

#include <stdlib.h>
#include <string.h>

/* Leaves room below 2^31 for the items that round a launch up, and for windows that overhang an image. */
#define MOST_SHORT_POSITIONS ((int64_t)1 << 30)

const char kernel_preamble[] =
    "#define PARAMETERS GLOBAL const wide *RESTRICT arguments, wide first_argument, wide items, wide turn\n"
    "#define ARGUMENT(n) arguments[first_argument + (n)]\n"
    "#define NUMBER(n) ((index)ARGUMENT(n))\n"
    "#define REAL(n) AS_FLOAT((int)ARGUMENT(n))\n"
    "#define ADDRESS(type, buffer, n) ((GLOBAL type *)buffer + (ARGUMENT(n) + turn * ARGUMENT(n + 1)))\n"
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
    /* An int32 travels as the bits of a float. */
    "#define INTEGER(x) ((int)AS_BITS(x))\n"
    "#define NO_INTEGER (-0x7fffffff - 1)\n"
    "#define from_int32(x) (x)\n"
    "#define to_int32(x) (x)\n"
    "#define from_bool(x) ((float)(x))\n"
    "#define to_bool(x) ((x) != 0.0f)\n"
    "FUNCTION float to_integer(float x)\n"
    "{\n"
    "    return AS_FLOAT(fabs(x) < 0x1p31f ? (int)floor(x) : NO_INTEGER);\n"
    "}\n"
    "FUNCTION float from_integer(int x)\n"
    "{\n"
    "    return x == NO_INTEGER ? NOT_A_NUMBER : (float)x;\n"
    "}\n"
    "FUNCTION float fitted(int a, int b, wide exact)\n"
    "{\n"
    "    const bool fits = a != NO_INTEGER && b != NO_INTEGER && exact > NO_INTEGER && exact <= 0x7fffffff;\n"
    "    return AS_FLOAT(fits ? (int)exact : NO_INTEGER);\n"
    "}\n"
    "#define CALCULATE(a, op, b) fitted(INTEGER(a), INTEGER(b), (wide)INTEGER(a) op INTEGER(b))\n"
    "#define COMPARE(a, op, b) (INTEGER(a) != NO_INTEGER && INTEGER(a) op INTEGER(b) ? 1.0f : 0.0f)\n"
    /* Narrow values are converted with integers, since not every device has half arithmetic. */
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
    writer->first_space = writer->out->spaces.count;
}

/* The frame comes last, when the buffers have been counted. */
static kernel_source framed(kernel_writer *writer, arena *memory, const char *last_lines)
{
    size_t count = writer->out->spaces.count - writer->first_space;
    text whole = {.memory = memory};
    text_append(&whole, "typedef %s index;\nKERNEL void " KERNEL_NAME "(PARAMETERS",
                writer->is_wide ? "wide" : "int");
    for (size_t i = 0; i < count; i++)
        text_append(&whole, ", GLOBAL float *buffer%zu", i);
    text_append(&whole,
                ")\n"
                "{\n"
                "const index item = ITEM;\n"
                "if (item >= (index)items)\n"
                "    return;\n"
                "%s%s}\n",
                text_string(&writer->source), last_lines);
    return (kernel_source){text_string(&whole), count};
}

static size_t find_or_add(launch_list *out, kernel_source source)
{
    size_t kernel = 0;
    while (kernel < out->sources.count && strcmp(out->sources.items[kernel].text, source.text) != 0)
        kernel++;
    if (kernel == out->sources.count)
        (void)LIST_PUSH(&out->memory, &out->sources,
                        (kernel_source){arena_string(&out->memory, source.text), source.buffer_count});
    return kernel;
}

void kernel_end(kernel_writer *writer, const char *last_lines, int64_t items)
{
    launch_list *out = writer->out;
    if (out->memory.error->code || !items)
        return;
    arena scratch = {.error = out->memory.error};
    kernel_source source = framed(writer, &scratch, last_lines);
    if (!scratch.error->code) {
        launch next = {writer->instruction,
                       .kernel = find_or_add(out, source),
                       (int64_t)writer->first_argument,
                       items,
                       writer->first_space,
                       source.buffer_count};
        (void)LIST_PUSH(&out->memory, &out->launches, next);
    }
    arena_free(&scratch);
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

static const char *stored_type(const operand *values)
{
    return values->dtype == MR_BOOL         ? "unsigned char"
           : dtype_is_narrow(values->dtype) ? "unsigned short"
                                            : "float";
}

void kernel_write_address(kernel_writer *writer, const operand *values)
{
    launch_list *out = writer->out;
    int place = kernel_number(writer, values->offset);
    kernel_number(writer, values->advance);
    text_append(&writer->source, "ADDRESS(%s, buffer%zu, %d)", stored_type(values),
                out->spaces.count - writer->first_space, place);
    (void)LIST_PUSH(&out->memory, &out->spaces, values->space);
}

void kernel_name_number(kernel_writer *writer, const char *name, int64_t value)
{
    text_append(&writer->source, "const index %s = NUMBER(%d);\n", name, kernel_number(writer, value));
}

void kernel_name_address(kernel_writer *writer, const char *name, const operand *values)
{
    text *source = &writer->source;
    const char *type = mr_dtype_name(values->dtype);
    text_append(source, "GLOBAL %s *%s = ", stored_type(values), name);
    kernel_write_address(writer, values);
    text_append(source, ";\n#define from_%s from_%s\n#define to_%s to_%s\n", name, type, name, type);
}

operand kernel_scratch(kernel_writer *writer, mr_shape shape)
{
    operand room = {.space = SPACE_SCRATCH, .offset = writer->scratch_used, .shape = shape};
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
        if (reach >= MOST_SHORT_POSITIONS || mr_shape_size(next->shape) >= MOST_SHORT_POSITIONS)
            return true;
    }
    return false;
}

bool launches_emit(launch_list *out, error_state *error, const program *source, int64_t least_blas_work)
{
    static instruction_writer *const writers[OP_COUNT] = {
        [OP_MAP] = write_expression, [OP_REDUCE] = write_expression, [OP_MATMUL] = write_product,
        [OP_RANDOM] = write_random,  [OP_GATHER] = write_gather,     [OP_SCATTER_ADD] = write_scatter_add,
        [OP_UNFOLD] = write_unfold,  [OP_FOLD] = write_fold,         [OP_STORE_ROWS] = write_store_rows,
        [OP_UNIQUE] = write_unique,
    };
    *out = (launch_list){.memory = {.error = error}};
    kernel_writer writer = {.out = out,
                            .program = source,
                            .least_blas_work = least_blas_work,
                            .source = {.memory = &out->memory}};
    for (; writer.instruction < source->instructions.count && !error->code; writer.instruction++) {
        const instruction *kernel = &source->instructions.items[writer.instruction];
        if (kernel->block.kind) {
            launch head = {writer.instruction, kernel->block.turns, .length = (size_t)kernel->block.length};
            (void)LIST_PUSH(&out->memory, &out->launches, head);
            continue;
        }
        const operand *operands = instruction_inputs(source, kernel);
        writer.is_wide = needs_wide_positions(operands, kernel->input_count + kernel->output_count);
        writer.scratch_used = 0;
        writers[kernel->op](&writer, kernel, operands);
    }
    return !error->code;
}
