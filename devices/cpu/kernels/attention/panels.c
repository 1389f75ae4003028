/* Attention's panels: copying its operands to and from them, and multiplying them. */
#if !defined(ISA_EMULATED)
#undef KERNELS_UNSPECIALIZED /* sanitized tests of attention spend most of their time here */
#endif

#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/pairs.h"

/* The lanes past the part's columns are 0. */
SPECIALIZED vector gather(const operand_part *part, int64_t row, int64_t column)
{
    vector floats = {0};
    vector_narrow narrow = {0};
    for (int lane = 0; row < part->rows && lane < smaller(LANES, part->columns - column); lane++) {
        int64_t at = row * part->where.row_stride + (column + lane) * part->where.column_stride;
        if (part->dtype == MR_FLOAT32)
            floats[lane] = ((const float *)part->where.values)[at];
        else if (part->dtype == MR_BOOL)
            floats[lane] = ((const uint8_t *)part->where.values)[at];
        else
            narrow[lane] = ((const uint16_t *)part->where.values)[at];
    }
    return part->dtype == MR_FLOAT32 || part->dtype == MR_BOOL ? floats : vector_widened(narrow, part->dtype);
}

SPECIALIZED vector load(packed_matrix from, mr_dtype dtype, int64_t row, int64_t column, int64_t count)
{
    int64_t at = row * from.row_stride + column;
    if (dtype == MR_FLOAT32)
        return vector_load_up_to((const float *)from.values + at, count);
    return vector_widened(narrow_load_up_to((const uint16_t *)from.values + at, count), dtype);
}

/* Puts a vector of an even row and of the next. Returns bits that are all 0 if both are finite. */
SPECIALIZED vector_bits put_rows(float *panel, int64_t pitch, int64_t row, int64_t column, vector even,
                                 vector odd)
{
    if (IS_PAIRED) {
        vector_pair rounded = pair_rounded(even, odd);
        pair_store_apart(panel + (row * pitch + column) / 2, pitch / 2, rounded);
        vector_store(panel + (ATTENTION_BLOCK + row) / 2 * pitch + column, pair_zipped(rounded));
    } else {
        vector_store(panel + row * pitch + column, even);
        vector_store(panel + (row + 1) * pitch + column, odd);
    }
    return (vector_bits)(even - even) | (vector_bits)(odd - odd); /* NOLINT(misc-redundant-expression) */
}

SPECIALIZED vector_bits pack_whole_vectors(float *panel, int64_t pitch, operand_part part, mr_dtype dtype)
{
    vector_bits flaws = {0};
    for (int64_t i = 0; i < part.rows; i += 2)
        for (int64_t j = 0; j < part.columns; j += LANES)
            flaws |= put_rows(panel, pitch, i, j, load(part.where, dtype, i, j, LANES),
                              load(part.where, dtype, i + 1, j, LANES));
    return flaws;
}

SPECIALIZED vector load_any(const operand_part *part, int64_t row, int64_t column)
{
    if (row < part->rows && part->where.column_stride == 1 && part->dtype != MR_BOOL)
        return load(part->where, part->dtype, row, column, part->columns - column);
    return gather(part, row, column);
}

bool KERNEL(pack_panel)(float *panel, int64_t pitch, const operand_part *part)
{
    bool is_whole = part->where.column_stride == 1 && part->rows % 2 == 0 && part->columns % LANES == 0;
    vector_bits flaws = {0};
    if (is_whole && part->dtype == MR_FLOAT32)
        flaws = pack_whole_vectors(panel, pitch, *part, MR_FLOAT32);
    else if (is_whole && part->dtype == MR_BFLOAT16)
        flaws = pack_whole_vectors(panel, pitch, *part, MR_BFLOAT16);
    else
        for (int64_t i = 0; i < part->rows; i += 2)
            for (int64_t j = 0; j < part->columns; j += LANES)
                flaws |= put_rows(panel, pitch, i, j, load_any(part, i, j), load_any(part, i + 1, j));
    uint32_t any = 0;
    for (int lane = 0; lane < LANES; lane++)
        any |= flaws[lane];
    return !any;
}

SPECIALIZED void unpack_as(operand_part part, mr_dtype dtype, const float *panel, int64_t pitch,
                           const float *factors)
{
    for (int64_t i = 0; i < part.rows; i++) {
        float factor = factors ? factors[i] : 1;
        for (int64_t j = 0; j < part.columns; j += LANES) {
            vector x = vector_load(panel + i * pitch + j) * factor;
            int64_t at = i * part.where.row_stride + j;
            if (dtype == MR_FLOAT32)
                vector_store_up_to((float *)part.where.values + at, x, part.columns - j);
            else
                narrow_store_up_to((uint16_t *)part.where.values + at, vector_narrowed(x, dtype),
                                   part.columns - j);
        }
    }
}

void KERNEL(unpack_panel)(const operand_part *part, const float *panel, int64_t pitch, const float *factors)
{
    if (part->dtype == MR_FLOAT32)
        unpack_as(*part, MR_FLOAT32, panel, pitch, factors);
    else
        unpack_as(*part, part->dtype == MR_FLOAT16 ? MR_FLOAT16 : MR_BFLOAT16, panel, pitch, factors);
}

#if LANES == 4

void KERNEL(multiply_panels)(const panel_product *product, blas_product *blas)
{
    const matrix a = product->a, b = product->b, c = product->c;
    for (int64_t i = 0; product->shrinkage && i < product->rows; i++)
        for (int64_t j = 0; j < product->columns; j++)
            c.values[i * c.row_stride + j] *= product->shrinkage[i];
    blas(BLAS_ROW_MAJOR, a.column_stride == 1 ? BLAS_AS_IT_IS : BLAS_TRANSPOSED, BLAS_AS_IT_IS,
         (int)product->rows, (int)product->columns, (int)product->depth, 1, a.values,
         (int)larger(a.row_stride, a.column_stride), b.values, (int)b.row_stride, product->accumulates,
         c.values, (int)c.row_stride);
}

#else

enum {
    WIDE = REGISTERS / 8, /* the vectors of a tile of 6 or 4 rows */
    TALL = 8,             /* the rows of a narrower tile */
};

/* Fetches a row, if any is left. Returns how many of the `steps` are to pass before the next. */
SPECIALIZED int64_t fetch_ahead(lookahead *ahead, int64_t steps)
{
    if (ahead->next == ahead->end)
        return steps;
    stretch *rows = ahead->next;
    for (int64_t j = 0; j < rows->bytes; j += CACHE_LINE_BYTES)
        __builtin_prefetch(rows->start + j, 0, 2);
    rows->start += rows->stride;
    ahead->next += rows->more_rows-- == 0;
    return smaller(steps, divide_up(rows->bytes, FETCH_PACE));
}

typedef enum ending {
    OVERWRITE,
    ADD,
    SHRINK_AND_ADD
} ending;

SPECIALIZED void store_tile(const panel_product *product, int64_t row, int64_t column, vector sums[][WIDE],
                            int rows, int vectors, ending how)
{
    int64_t stride = product->c.row_stride;
    float *c = product->c.values + row * stride + column;
    const float *shrinkage = product->shrinkage;
    UNROLLED
    for (int i = 0; i < rows; i++, c += stride) {
        vector factor = vector_of(how == SHRINK_AND_ADD ? shrinkage[row + i] : 1);
        UNROLLED
        for (int j = 0; j < vectors; j++)
            vector_store(c + j * LANES, how == OVERWRITE ? sums[i][j]
                                        : how == ADD
                                            ? vector_load(c + j * LANES) + sums[i][j]
                                            : vector_fma(vector_load(c + j * LANES), factor, sums[i][j]));
    }
}

SPECIALIZED void multiply_tile(const panel_product *product, int64_t row, int64_t column, int rows,
                               int vectors)
{
    vector sums[TALL][WIDE];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int j = 0; j < vectors; j++)
            sums[i][j] = vector_of(0);
    }
    const float *a = product->a.values + row * product->a.row_stride;
    const float *b = product->b.values + column;
    const int64_t a_stride = product->a.row_stride, a_step = product->a.column_stride,
                  b_step = product->b.row_stride;
    int64_t left = product->depth;
    do {
        int64_t steps = fetch_ahead(product->ahead, left);
        left -= steps;
        do {
            UNROLLED
            for (int i = 0; i < rows; i++) {
                vector factor = factor_at(a + i * a_stride);
                UNROLLED
                for (int j = 0; j < vectors; j++)
                    sums[i][j] = multiply_add(factor, vector_load(b + j * LANES), sums[i][j]);
            }
            a += a_step;
            b += b_step;
        } while (--steps);
    } while (left);
    if (product->shrinkage)
        store_tile(product, row, column, sums, rows, vectors, SHRINK_AND_ADD);
    else if (product->accumulates)
        store_tile(product, row, column, sums, rows, vectors, ADD);
    else
        store_tile(product, row, column, sums, rows, vectors, OVERWRITE);
}

SPECIALIZED void multiply_strip(const panel_product *product, int64_t column, int vectors)
{
    /* Tiles of 6 rows come two at a time, so that tiles of 4 end where the block does. */
    int64_t row = 0;
    for (int64_t end = vectors == WIDE ? product->rows / 12 * 12 : 0; row < end; row += 6)
        multiply_tile(product, row, column, 6, vectors);
    for (int rows = vectors == WIDE ? 4 : TALL; row < product->rows; row += rows)
        multiply_tile(product, row, column, rows, vectors);
}

void KERNEL(multiply_panels)(const panel_product *product, blas_product *blas)
{
    (void)blas;
    for (int64_t column = 0; column < product->columns;) {
        int64_t left = divide_up(product->columns - column, LANES);
        int64_t vectors =
            divide_up(left, divide_up(left, WIDE)); /* even strips, since one of a single vector is slow */
        if (vectors == WIDE)
            multiply_strip(product, column, WIDE);
        else if (WIDE > 3 && vectors == 3)
            multiply_strip(product, column, 3);
        else if (WIDE > 2 && vectors == 2)
            multiply_strip(product, column, 2);
        else
            multiply_strip(product, column, 1);
        column += vectors * LANES;
    }
}

#endif
