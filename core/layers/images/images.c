/* Random factors, and sampling images between their pixels. */
#include "core/layers/images/images.h"

#include "core/base/integers.h"

mr_tensor *draw_factors(mr_builder *builder, const mr_tensor *images, mr_numbers factor)
{
    if (factor.count < 1 || factor.count > 2)
        return builder_fail(builder, "a factor is one number or two, not %zu", factor.count);
    double least = factor.count == 1 ? -factor.values[0] : factor.values[0];
    mr_tensor *draws = mr_op_random_uniform(builder, MR_SHAPE(tensor_dim(images, 0), 1, 1));
    return mr_op_affine(draws, factor.values[factor.count - 1] - least, least);
}

static mr_tensor *modulo(mr_tensor *whole, double period)
{
    mr_tensor *turns = mr_op_floor(mr_op_affine(whole, 1 / period, 0.5 / period));
    return mr_op_subtract(whole, mr_op_affine(turns, period, 0));
}

/* The pixel that stands for a whole position on an axis of this size. */
static mr_tensor *within(mr_tensor *position, double size, const char *fill_mode)
{
    if (text_equal(fill_mode, "wrap"))
        return modulo(position, size);
    if (!text_equal(fill_mode, "reflect"))
        return mr_op_clip(position, 0, size - 1);
    position = modulo(position, 2 * size);
    return mr_op_minimum(position, mr_op_affine(position, -1, 2 * size - 1));
}

static mr_tensor *pixels_at(mr_tensor *images, mr_tensor *rows, mr_tensor *columns, sampler how)
{
    const int64_t *dims = images->shape.dims;
    mr_tensor *row = within(rows, (double)dims[1], how.fill_mode);
    mr_tensor *column = within(columns, (double)dims[2], how.fill_mode);
    mr_tensor *index = mr_op_reshape(op_iota(images, dims[0]), MR_SHAPE(dims[0], 1, 1));
    index = mr_op_add(mr_op_affine(index, (double)dims[1], 0), row);
    index = mr_op_add(mr_op_affine(index, (double)dims[2], 0), column);
    mr_tensor *pixels = mr_op_take(mr_op_reshape(images, MR_SHAPE(MR_UNKNOWN, dims[3])), index);
    if (!text_equal(how.fill_mode, "constant"))
        return pixels;
    mr_tensor *is_inside = mr_op_equal(row, rows);
    is_inside = mr_op_expand_dims(mr_op_multiply(is_inside, mr_op_equal(column, columns)), -1);
    return mr_op_where(is_inside, pixels, mr_op_scalar(images, how.fill_value));
}

static mr_tensor *blend(mr_tensor *first, mr_tensor *second, mr_tensor *share)
{
    mr_tensor *difference = mr_op_subtract(second, first);
    return mr_op_add(first, mr_op_multiply(difference, mr_op_expand_dims(share, -1)));
}

static mr_tensor *sample_some(mr_tensor *images, mr_tensor *rows, mr_tensor *columns, sampler how)
{
    double rounding = text_equal(how.interpolation, "nearest") ? 0.5 : 0;
    mr_tensor *top = mr_op_floor(mr_op_affine(rows, 1, rounding));
    mr_tensor *left = mr_op_floor(mr_op_affine(columns, 1, rounding));
    if (rounding > 0)
        return pixels_at(images, top, left, how);
    mr_tensor *across[2];
    for (int below = 0; below < 2; below++) {
        mr_tensor *row = mr_op_affine(top, 1, below);
        mr_tensor *first = pixels_at(images, row, left, how);
        mr_tensor *second = pixels_at(images, row, mr_op_affine(left, 1, 1), how);
        across[below] = blend(first, second, mr_op_subtract(columns, left));
    }
    return blend(across[0], across[1], mr_op_subtract(rows, top));
}

/* Positions may be alike for all the images. */
static mr_tensor *positions_of(mr_tensor *positions, int64_t first, int64_t count)
{
    bool are_shared = mr_tensor_shape(positions).rank < 3 || tensor_dim(positions, 0) == 1;
    return are_shared ? positions : mr_op_slice(positions, 0, first, count, 1);
}

/* An index counts pixels exactly only up to MOST_FLOAT_COUNT, so a larger batch is taken in parts. */
mr_tensor *sample_images(mr_tensor *images, mr_tensor *rows, mr_tensor *columns, sampler how)
{
    if (!images)
        return NULL;
    int64_t at_once = larger(1, MOST_FLOAT_COUNT / (tensor_dim(images, 1) * tensor_dim(images, 2)));
    LIST(mr_tensor *) parts = {0};
    for (int64_t first = 0; first < tensor_dim(images, 0); first += at_once) {
        int64_t count = smaller(at_once, tensor_dim(images, 0) - first);
        mr_tensor *some = mr_op_slice(images, 0, first, count, 1);
        mr_tensor *their_rows = positions_of(rows, first, count);
        some = some ? sample_some(some, their_rows, positions_of(columns, first, count), how) : NULL;
        if (!some || !LIST_PUSH(&images->graph->memory, &parts, some))
            return NULL;
    }
    return mr_op_concatenate(parts.items, parts.count, 0);
}
