/* Matrix products: large ones go to BLAS, and the rest to a kernel in which each item takes a small tile. */
#include "devices/gpu/emit/writer.h"

#include <limits.h>

enum {
    TILE_ROWS = 4,
    TILE_COLUMNS = 8,
    WANTED_ITEMS = 1 << 14, /* with fewer tiles than this, the depth is divided too */
    LEAST_PART_DEPTH = 256,
    LEAST_BLAS_SIDE = 32, /* BLAS pads thinner matrices, and most of its work is then wasted */
};

/* A tile that would overhang is moved back, and stores only the values that are its own. */
static const char tile_source[] =
    "const index across = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS;\n"
    "const index down = (rows + TILE_ROWS - 1) / TILE_ROWS;\n"
    "const index own_column = item % across * TILE_COLUMNS, own_row = item / across % down * TILE_ROWS;\n"
    "const index column = min(own_column, columns - TILE_COLUMNS), row = min(own_row, rows - TILE_ROWS);\n"
    "const index matrix = item / across / down, batch = matrix % batches, part = matrix / batches;\n"
    "a += batch * a_batch + row * a_row;\n"
    "b += batch * b_batch + column * b_column;\n"
    "c += (matrix * rows + row) * columns + column;\n"
    "float sums[TILE_ROWS][TILE_COLUMNS] = {{0.0f}};\n"
    "const index end = min(depth, (part + 1) * part_depth);\n"
    "for (index k = part * part_depth; k < end; k++) {\n"
    "    #pragma unroll\n"
    "    for (int i = 0; i < TILE_ROWS; i++) {\n"
    "        #pragma unroll\n"
    "        for (int j = 0; j < TILE_COLUMNS; j++)\n"
    "            sums[i][j] = fma((a + k * a_depth)[i * a_row], (b + k * b_depth)[j * b_column], "
    "sums[i][j]);\n"
    "    }\n"
    "}\n"
    "#pragma unroll\n"
    "for (int i = 0; i < TILE_ROWS; i++) {\n"
    "    #pragma unroll\n"
    "    for (int j = 0; j < TILE_COLUMNS; j++)\n"
    "        if (row + i >= own_row && column + j >= own_column)\n"
    "            c[i * columns + j] = sums[i][j];\n"
    "}\n";

/* False if BLAS cannot address these matrices. */
static bool describe_for_blas(const operand *matrices, int64_t batch, blas_matrix *matrix)
{
    bool transposed = matrices->strides[2] != 1;
    *matrix = (blas_matrix){matrices->space, matrices->offset + batch * matrices->strides[0],
                            matrices->strides[transposed ? 2 : 1], transposed, matrices->advance};
    return matrix->leading >= matrices->shape.dims[transposed ? 1 : 2] && matrix->leading <= INT_MAX;
}

/* False if the product is not one for BLAS. */
static bool write_blas_calls(kernel_writer *writer, const operand *operands)
{
    const int64_t *result = operands[2].shape.dims;
    blas_call call = {.rows = result[1], .columns = result[2], .depth = operands[0].shape.dims[2]};
    if (writer->is_wide || call.rows < LEAST_BLAS_SIDE || call.columns < LEAST_BLAS_SIDE ||
        call.rows * call.columns * call.depth < writer->least_blas_work)
        return false;
    arena *memory = &writer->out->memory;
    for (int64_t batch = 0; batch < result[0]; batch++) {
        if (!describe_for_blas(&operands[0], batch, &call.a) ||
            !describe_for_blas(&operands[1], batch, &call.b) ||
            !describe_for_blas(&operands[2], batch, &call.c))
            return false;
        launch next = {writer->instruction, .product = arena_copy(memory, &call, 1, sizeof call)};
        (void)LIST_PUSH(memory, &writer->out->launches, next);
    }
    return true;
}

static void name_matrices(kernel_writer *writer, const operand *a, const operand *b)
{
    kernel_name_address(writer, "a", a);
    kernel_name_number(writer, "a_batch", a->strides[0]);
    kernel_name_number(writer, "a_row", a->strides[1]);
    kernel_name_number(writer, "a_depth", a->strides[2]);
    kernel_name_address(writer, "b", b);
    kernel_name_number(writer, "b_batch", b->strides[0]);
    kernel_name_number(writer, "b_depth", b->strides[1]);
    if (b->strides[2] == 1) /* lets the compiler load a tile's row at once */
        text_append(&writer->source, "const index b_column = 1;\n");
    else
        kernel_name_number(writer, "b_column", b->strides[2]);
    kernel_name_number(writer, "batches", a->shape.dims[0]);
    kernel_name_number(writer, "rows", a->shape.dims[1]);
    kernel_name_number(writer, "depth", a->shape.dims[2]);
    kernel_name_number(writer, "columns", b->shape.dims[2]);
}

void write_product(kernel_writer *writer, const instruction *kernel, const operand *operands)
{
    (void)kernel;
    if (write_blas_calls(writer, operands))
        return;
    const operand *result = &operands[2];
    const int64_t *dims = result->shape.dims;
    int tile_rows = dims[1] < TILE_ROWS ? 1 : TILE_ROWS;
    int tile_columns = dims[2] < TILE_COLUMNS ? 1 : TILE_COLUMNS;
    int64_t tiles = dims[0] * divide_up(dims[1], tile_rows) * divide_up(dims[2], tile_columns);
    int64_t depth = operands[0].shape.dims[2];
    int64_t part_depth = larger(divide_up(depth, divide_up(WANTED_ITEMS, tiles)), LEAST_PART_DEPTH);
    int64_t parts = divide_up(depth, part_depth);
    operand sums =
        parts > 1 ? kernel_scratch(writer, MR_SHAPE(parts, mr_shape_size(result->shape))) : *result;

    kernel_begin(writer);
    text_append(&writer->source, "#define TILE_ROWS %d\n#define TILE_COLUMNS %d\n", tile_rows, tile_columns);
    name_matrices(writer, &operands[0], &operands[1]);
    kernel_name_address(writer, "c", &sums);
    kernel_name_number(writer, "part_depth", part_depth);
    kernel_end(writer, tile_source, parts * tiles);
    if (parts > 1)
        write_combination(
            writer, sums,
            (operand){result->space, result->offset, .strides = {0, 1}, .advance = result->advance},
            COMBINE_SUM);
}
