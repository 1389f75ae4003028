/* The largest value in a square of pixels, which tells whether Winograd's method is safe for it. */
#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/narrow.h"

/* Without their signs, floats have the order of their bits, and NaN is the largest. */
SPECIALIZED float peak_as(const square_run *run, mr_dtype dtype)
{
    vector_int peaks = {0};
    for (int64_t y = run->first[0]; y < run->end[0]; y++)
        for (int64_t x = run->first[1]; x < run->end[1]; x++)
            for (int64_t c = 0; c < run->channels; c += LANES) {
                int64_t offset = run->start + y * run->strides[0] + x * run->strides[1] + c;
                vector_int sizes =
                    (vector_int)vector_abs(typed_load_up_to(run->pixels, offset, dtype, run->channels - c));
                peaks ^= (peaks ^ sizes) & (sizes > peaks);
            }
    int32_t largest = 0;
    for (int lane = 0; lane < LANES; lane++)
        largest = peaks[lane] > largest ? peaks[lane] : largest;
    float peak;
    memcpy(&peak, &largest, sizeof peak);
    return peak;
}

float KERNEL(peak)(const square_run *run)
{
    return run->dtype == MR_FLOAT32 ? peak_as(run, MR_FLOAT32) : peak_as(run, MR_BFLOAT16);
}
