/* Making pairs of bfloat16 values. product.c multiplies them, when it is compiled with ISA_BFLOAT16. */
#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/narrow.h"

static void zip_rows(float *to, const uint16_t *lower, const uint16_t *upper, int64_t stride, int64_t count)
{
    int64_t j = 0;
    for (; stride == 1 && upper && j + LANES <= count; j += LANES) {
        vector_bits pairs = EXTENDED(narrow_load_up_to(lower + j, LANES));
        pairs |= EXTENDED(narrow_load_up_to(upper + j, LANES)) << 16;
        vector_store(to + j, (vector)pairs);
    }
    for (; j < count; j++) {
        uint32_t pair = lower[j * stride] | (upper ? (uint32_t)upper[j * stride] << 16 : 0);
        memcpy(to + j, &pair, sizeof pair);
    }
}

static void zip(const zip_request *request)
{
    for (int64_t k = 0; k < request->depth; k += 2)
        zip_rows(request->to + k / 2 * request->to_step, request->from + request->offsets[k],
                 k + 1 < request->depth ? request->from + request->offsets[k + 1] : NULL, request->stride,
                 request->count);
}

const pair_kernels KERNEL(pairs) = {KERNEL(multiply), zip, &KERNEL(attention)};
