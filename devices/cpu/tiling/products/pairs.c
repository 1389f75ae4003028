/* Products of bfloat16 operands, on processors that multiply two neighbours along the depth at once.
 *
 * Such a pair takes the place of one float. An operand that already lies in pairs is read as floats, with its
 * strides halved. Any other is zipped into pairs while it is packed. */
#include "devices/cpu/tiling/products/product.h"

bool pairs_suit(const mr_tensor *kernel)
{
    if (kernel->precision != MR_BFLOAT16)
        return false;
    if (kernel->op != OP_CONVOLUTION && kernel->op != OP_CONVOLUTION_INPUT_GRADIENT &&
        kernel->op != OP_CONVOLUTION_KERNEL_GRADIENT)
        return kernel->op == OP_MATMUL;
    /* Padding and phases then move whole pairs. A narrower result is better run across pixels, in float32. */
    const mr_tensor *weights = kernel->op == OP_CONVOLUTION_KERNEL_GRADIENT ? kernel : kernel->inputs[1];
    int64_t channels = weights->shape.dims[2];
    int64_t filters = weights->shape.dims[3] / kernel->attributes.groups;
    return channels % 2 == 0 && filters % 2 == 0 &&
           (kernel->op == OP_CONVOLUTION_INPUT_GRADIENT ? channels : filters) > MOST_LANES / 2;
}

/* If the operand lies in pairs, halves all its strides. */
static bool take_as_pairs(const operand *given, walk *depth, int64_t *const *others, size_t count)
{
    int64_t all = given->offset | given->advance | depth->counts[2] | depth->strides[0] | depth->strides[1];
    for (size_t i = 0; i < count; i++)
        all |= *others[i];
    if (all % 2 || depth->strides[2] != 1)
        return false;
    depth->counts[2] /= 2;
    depth->strides[0] /= 2;
    depth->strides[1] /= 2;
    for (size_t i = 0; i < count; i++)
        *others[i] /= 2;
    return true;
}

void pairs_plan(product *self, const plan *owner)
{
    int64_t *rows = self->a_rows.strides;
    int64_t *const of_a[] = {&self->a_batch, &rows[0], &rows[1], &rows[2]};
    int64_t *const of_b[] = {&self->b_batch, &self->b_column};
    self->is_paired = true;
    self->depth = divide_up(self->depth, 2);
    self->zips_a = !take_as_pairs(&owner->operands[0], &self->a_depth, of_a, COUNT_OF(of_a));
    self->zips_b = !take_as_pairs(&owner->operands[1], &self->b_depth, of_b, COUNT_OF(of_b));
}
