/* Means and variances in one pass. Deviations are taken from the mean so far, so nothing cancels. */
#include "devices/cpu/kernels/set.h"
#include "devices/cpu/kernels/vectors/narrow.h"

enum {
    ROWS_AT_ONCE = 16
};

/* Takes one vector of columns of some rows, from `first` on. */
SPECIALIZED void add_rows(const moment_sums *self, mr_dtype dtype, float share, int64_t first, int64_t rows,
                          int64_t column, int64_t lanes)
{
    float *means = self->means + column;
    float *squares = self->squares + column;
    vector mean = vector_load_up_to(means, lanes);
    vector sum = {0};
    vector sum_of_squares = {0};
    for (int64_t i = 0; i < rows; i++) {
        vector deviation =
            typed_load_up_to(self->values, (first + i) * self->columns + column, dtype, lanes) - mean;
        sum += deviation;
        sum_of_squares = vector_fma(deviation, deviation, sum_of_squares);
    }
    vector_store_up_to(means, mean + sum * share, lanes);
    vector added = vector_maximum(sum_of_squares - sum * share * sum, vector_of(0));
    vector_store_up_to(squares, vector_load_up_to(squares, lanes) + added, lanes);
}

SPECIALIZED void add_all_rows(moment_sums self, mr_dtype dtype)
{
    for (int64_t j = 0; self.seen == 0 && j < self.columns; j += LANES) {
        int64_t lanes = self.columns - j;
        vector_store_up_to(self.means + j, typed_load_up_to(self.values, j, dtype, lanes), lanes);
        vector_store_up_to(self.squares + j, vector_of(0), lanes);
    }
    for (int64_t row = 0; row < self.rows; row += ROWS_AT_ONCE) {
        int64_t count = smaller(self.rows - row, ROWS_AT_ONCE);
        float share = 1 / (float)(self.seen + row + count);
        int64_t j = 0;
        for (; count == ROWS_AT_ONCE && j + LANES <= self.columns; j += LANES)
            add_rows(&self, dtype, share, row, ROWS_AT_ONCE, j, LANES);
        for (; j < self.columns; j += LANES)
            add_rows(&self, dtype, share, row, count, j, self.columns - j);
    }
}

void KERNEL(moments)(const moment_sums *sums)
{
    if (sums->dtype == MR_FLOAT32)
        add_all_rows(*sums, MR_FLOAT32);
    else if (sums->dtype == MR_BFLOAT16)
        add_all_rows(*sums, MR_BFLOAT16);
    else
        add_all_rows(*sums, MR_FLOAT16);
}
