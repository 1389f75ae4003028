/* Which rows and columns Winograd's inner product may take, and what it needs to know of them. */
#ifndef DEVICES_CPU_KERNELS_PRODUCTS_SURVEY_H
#define DEVICES_CPU_KERNELS_PRODUCTS_SURVEY_H

#include "devices/cpu/kernels/set.h"

/* A lane for each row. One that is to be multiplied directly has a scale of 0. */
typedef struct row_survey {
    vector scales, inverse_scales, pairs;
} row_survey;

SPECIALIZED const float *row_of_a(const block_product *block, int64_t row)
{
    return block->a + block->a_rows[row] + block->a_depth[0];
}

void KERNEL(survey_rows)(const block_product *block, int64_t first, row_survey *found);
survey_kernel KERNEL(survey_panel);

#endif
