/* How kernels are told where their values lie, and what to fetch meanwhile. Offsets and strides count values.
 */
#ifndef DEVICES_CPU_KERNELS_OPERANDS_H
#define DEVICES_CPU_KERNELS_OPERANDS_H

#include "core/base/cache_line.h"
#include "core/base/integers.h"
#include "core/graph/operation.h"

enum {
    MOST_LANES = 16,
    LINE_FLOATS = CACHE_LINE_BYTES / sizeof(float),
};

/* Value (row, column) lies at values[row * row_stride + column * column_stride]. */
typedef struct matrix {
    float *values;
    int64_t row_stride, column_stride;
} matrix;

/* The same for values of one or two bytes. */
typedef struct packed_matrix {
    void *values;
    int64_t row_stride, column_stride;
} packed_matrix;

enum {
    /* Bytes for each step of a product's depth: about what memory can deliver. More at once would stall. */
    FETCH_PACE = 32
};

/* One or more rows of bytes. */
typedef struct stretch {
    const char *start;
    int64_t bytes;
    int64_t more_rows, stride;
} stretch;

/* Memory that later kernels will need. A product fetches it while it computes, which hides the wait. */
typedef struct lookahead {
    stretch *next, *end;
    int64_t done;           /* bytes of the next row */
    struct lookahead *then; /* what is less urgent; may be NULL */
    bool takes_a;           /* each tile also fetches the next one's rows of a, which are contiguous */
} lookahead;

#endif
