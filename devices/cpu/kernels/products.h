/* The kernels of matrix products, and of the convolutions that are computed as such. */
#ifndef DEVICES_CPU_KERNELS_PRODUCTS_H
#define DEVICES_CPU_KERNELS_PRODUCTS_H

#include "devices/cpu/kernels/operands.h"

enum {
    PRODUCT_ROWS = 6, /* of the tile that a product keeps in registers */
    MOST_DEPTH = 256, /* of a product's block */
    MOST_BLOCK_ROWS = 64 * PRODUCT_ROWS,
    THIN_ROWS = 4, /* the most of a thin_product */
};

/* products/product.c, or products/product_blas.c for the portable set */

enum {
    BLAS_ROW_MAJOR = 101,
    BLAS_AS_IT_IS = 111,
    BLAS_TRANSPOSED = 112,
};

typedef void blas_product(int order, int transpose_a, int transpose_b, int rows, int columns, int depth,
                          float alpha, const float *a, int a_stride, const float *b, int b_stride, float beta,
                          float *c, int c_stride);

/* c[c_rows[i] + j] gets, or grows by, the sum over k of a[a_rows[i] + a_depth[k]] * b(k, j).
 * b(k, j) is b[j / panel * b_panel + k * b_step + j % panel], and its rows are read in whole vectors. */
typedef struct block_product {
    int64_t rows, columns, depth;
    const float *a, *b;
    float *c;
    const int64_t *a_rows, *a_depth, *c_rows;
    int64_t b_step, b_panel;
    bool accumulates;
    lookahead *ahead; /* may be NULL */

    /* The kernel can pack an operand as it multiplies, at almost no cost. */
    bool copies_a;           /* for the later panels. It needs some, and a depth of at most MOST_DEPTH */
    const float *unpacked_b; /* if not NULL, the kernel fills b from these rows. Whole panels, and no BLAS */
    int64_t unpacked_step;

    /* For inner_kernels. */
    const struct panel_survey *surveys; /* of each panel */
    float typical;                      /* the size of a column, which must not depend on the block's cut */
} block_product;

typedef void multiply_kernel(const block_product *block, blas_product *blas);

/* products/inner.c and products/survey.c: Winograd's inner product, for AVX-512. The rows of a must be
 * contiguous. */

enum {
    INNER_ROWS = 8,
    INNER_PANEL = 32,
};

typedef struct panel_survey {
    float pairs[INNER_PANEL];         /* each column's sum of b0 b1 */
    float smallest, typical, largest; /* of the columns' root mean squares */
    bool is_even;                     /* enough for the method */
} panel_survey;

typedef void survey_kernel(const float *panel, int64_t depth, panel_survey *found);

typedef struct inner_kernels {
    survey_kernel *survey;
    multiply_kernel *multiply;
} inner_kernels;

/* products/thin.c */

/* c = a b. The rows of a and c are contiguous, and so are either the rows or the columns of b. A stride is
 * the distance between those. A sum's order depends only on the depth and on how b lies. */
typedef struct thin_product {
    int64_t rows, columns, depth;
    const float *a;
    const void *b;
    float *c;
    int64_t a_stride, b_stride, c_stride;
    mr_dtype b_dtype;
    bool has_contiguous_columns;
} thin_product;

typedef void multiply_thin_kernel(const thin_product *product);

/* products/pack.c */

/* Value j of row k lies at from[offsets[k] + (j - first) * stride], for j from `first` up to `end`. It goes
 * to to[j / panel * panel_stride + k * step + j % panel]. `panel` is a power of two, and of whole vectors. */
typedef struct panel_request {
    float *to;
    int64_t step, panel, panel_stride;
    const void *from;
    const int64_t *offsets;
    int64_t rows, first, end, stride;
} panel_request;

typedef void make_panels_kernel(const panel_request *request);

/* For the processors that have bfloat16 instructions. */
typedef struct pair_kernels {
    multiply_kernel *multiply; /* each float of a and b is two bfloat16, and their two products are summed */
    make_panels_kernel
        *make_panels; /* two rows of bfloat16 make one of pairs. After an odd number, it takes zeros */
    const struct attention_kernels *attention;
} pair_kernels;

/* products/winograd.c and products/planes.c: the transforms of F(4x4, 3x3), between squares of pixels and 36
 * planes, and the planes' products. */

enum {
    WINOGRAD_OUTPUT = 4,
    WINOGRAD_INPUT = 6,
    WINOGRAD_PLANES = WINOGRAD_INPUT * WINOGRAD_INPUT,
    WINOGRAD_LARGE = 1024,
    PLANE_ROWS = 12,
};

typedef enum transform {
    TRANSFORM_INPUT,           /* 6x6 pixels to the planes */
    TRANSFORM_KERNEL,          /* 3x3 */
    TRANSFORM_OUTPUT_GRADIENT, /* 4x4 */
    TRANSFORM_OUTPUT,          /* the planes to 4x4 pixels */
    TRANSFORM_KERNEL_GRADIENT, /* to 3x3 */
    TRANSFORM_INPUT_GRADIENT,  /* to 6x6, which overlap and so are added */
} transform;

/* Matrices that are stored a vector of columns at a time. In each, value (row, column) lies at
 * column / lanes * vector_stride + row * lanes + column % lanes. */
typedef struct planes {
    float *values;
    int64_t stride, vector_stride;
} planes;

/* Squares that lie `step` apart, each with a row of the planes. Pixel (y, x) of the first lies at
 * pixels[start + y * strides[0] + x * strides[1]] if each of y and x is from `first` up to `end`. The others
 * read as zero, and are not written. The squares of an image lie side by side, so those bounds move. */
typedef struct square_run {
    void *pixels;
    mr_dtype dtype; /* float32, or bfloat16 on the way to the planes */
    int64_t start, strides[2], first[2], end[2];
    int64_t channels, count, step;
    planes planes;
    bool accumulates; /* for a kernel's gradient */
} square_run;

/* Returns whether it read a pixel that is NaN, or at least WINOGRAD_LARGE in size. */
typedef bool transform_kernel(transform which, const square_run *run);

/* products/peak.c. The largest size, or NaN, among all the pixels from `first` up to `end`. */
typedef float peak_kernel(const square_run *run);

/* c gets, or grows by, the product of the first planes of a and b. All have room for the rows to be rounded
 * up to PLANE_ROWS, or to a vector if a is transposed. */
typedef struct plane_product {
    planes a, b, c;
    int64_t rows, columns, depth;
    bool transposes_a, accumulates;
    lookahead *ahead;
} plane_product;

typedef void multiply_planes_kernel(const plane_product *product);

#endif
