/* Copies rows into the panels that a product reads. With ISA_BFLOAT16 it zips them into pairs. */
#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/narrow.h"

#if defined(ISA_BFLOAT16)
typedef uint16_t value;
#define ROWS_AT_ONCE 2

SPECIALIZED vector_bits bits_up_to(const value *from, int64_t count)
{
    return EXTENDED(narrow_load_up_to(from, count));
}
#else
typedef uint32_t value;
#define ROWS_AT_ONCE 1

SPECIALIZED vector_bits bits_up_to(const value *from, int64_t count)
{
    return (vector_bits)vector_load_up_to((const float *)from, count);
}
#endif

SPECIALIZED vector_bits gather(const value *from, int64_t stride, int64_t count)
{
    if (stride == 1)
        return bits_up_to(from, count);
    value gathered[LANES] = {0};
    for (int64_t i = 0; i < count; i++)
        memcpy(&gathered[i], from + i * stride, sizeof *gathered);
    return bits_up_to(gathered, LANES);
}

SPECIALIZED void pack_vector(const panel_request *request, int64_t k, int64_t j, int64_t stride,
                             int64_t count)
{
    const value *from = (const value *)request->from + (j - request->first) * stride;
    vector_bits bits = gather(from + request->offsets[k], stride, count);
    if (ROWS_AT_ONCE == 2 && k + 1 < request->rows)
        bits |= gather(from + request->offsets[k + 1], stride, count) << 16;
    int64_t place =
        (j >> __builtin_ctzll(request->panel)) * request->panel_stride + (j & (request->panel - 1));
    vector_store_up_to(request->to + k / ROWS_AT_ONCE * request->step + place, (vector)bits, count);
}

void KERNEL(make_panels)(const panel_request *request)
{
    const panel_request own = *request; /* which the stores cannot change */
    for (int64_t k = 0; k < own.rows; k += ROWS_AT_ONCE)
        for (int64_t j = own.first; j < own.end;) {
            if (own.stride == 1 && j % LANES == 0)
                for (; j + LANES <= own.end; j += LANES)
                    pack_vector(&own, k, j, 1, LANES);
            int64_t count = smaller(LANES - j % LANES, own.end - j);
            if (count)
                pack_vector(&own, k, j, own.stride, count);
            j += count;
        }
}

#if defined(ISA_BFLOAT16)
const pair_kernels KERNEL(pairs) = {KERNEL(multiply), KERNEL(make_panels), &KERNEL(attention)};
#endif
