/* 3x3 convolutions by Winograd's method, against their definition in primitives. */
#include "tests/devices/formula.h"

#include <math.h>

static mr_tensor *three_by_three(formula *self)
{
    window_request request = {{3, 3}, {1, 1}, {1, 1}, false};
    mr_tensor *images = formula_images(self, &request, RIG_CHOOSE(self->rig, 24, 35, 64), 34);
    return formula_convolve(self, images, request, RIG_CHOOSE(self->rig, 25, 32, 150), 1);
}

static mr_tensor *three_by_three_in_narrow_groups(formula *self)
{
    window_request request = {{3, 3}, {1, 1}, {1, 1}, false};
    int groups = RIG_CHOOSE(self->rig, 1, 2, 3);
    mr_tensor *images = formula_images(self, &request, groups * RIG_CHOOSE(self->rig, 8, 16, 19), 34);
    return formula_convolve(self, images, request, groups * RIG_CHOOSE(self->rig, 9, 16, 40), groups);
}

/* The result has fewer squares than the input. */
static mr_tensor *three_by_three_on_small_images(formula *self)
{
    int64_t height = RIG_CHOOSE(self->rig, 6, 9, 13);
    mr_tensor *images = formula_input(self, MR_SHAPE(35, height, 10, RIG_CHOOSE(self->rig, 16, 70)), 1);
    return formula_convolve(self, images, (window_request){{3, 3}, {1, 1}, {1, 1}, false}, 20, 1);
}

/* The kernel's gradient has several ranges of squares. */
static mr_tensor *three_by_three_on_large_images(formula *self)
{
    mr_tensor *images = formula_input(self, MR_SHAPE(3, 50, 45, 12), 1);
    return formula_convolve(self, images, (window_request){{3, 3}, {1, 1}, {1, 1}, true}, 20, 1);
}

static mr_tensor *three_by_three_in_bfloat16(formula *self)
{
    formula_use_pairs(self);
    self->is_absolute = true;
    mr_tensor *images = formula_input(self, MR_SHAPE(5, 13, 14, RIG_CHOOSE(self->rig, 16, 26)), 1);
    window_request request = {{3, 3}, {1, 1}, {1, 1}, rig_between(self->rig, 0, 1)};
    return formula_convolve(self, images, request, RIG_CHOOSE(self->rig, 18, 32), 1);
}

/* Tells where the result is exactly 0. A transposed convolution may go back through the forward steps. */
static mr_tensor *spots_on_black(formula *self)
{
    mr_shape shape = MR_SHAPE(9, rig_between(self->rig, 8, 19), rig_between(self->rig, 8, 19), 1);
    mr_tensor *spots = mr_op_floor(formula_variable(self, shape, 0.5F, 0.6F));
    shape.dims[3] = RIG_CHOOSE(self->rig, 8, 20, 40);
    mr_tensor *images = formula_input(self, shape, 1);
    window_request request = {{3, 3}, {1, 1}, {1, 1}, .same = rig_between(self->rig, 0, 1)};
    mr_tensor *kernel = formula_input(self, MR_SHAPE(3, 3, shape.dims[3], shape.dims[3]), 0.2F);
    mr_tensor *result = op_convolution(mr_op_multiply(images, spots), kernel, request, 1);
    formula_keep(self, mr_op_equal(result, mr_op_scalar(result, 0)));

    mr_tensor *of_images;
    mr_shape pixels = MR_SHAPE(9, tensor_dim(result, 1), tensor_dim(result, 2), 1);
    mr_tensor *other = op_convolution(images, kernel, request, 1);
    assert_true(
        graph_gradients(mr_op_multiply(other, mr_op_floor(formula_variable(self, pixels, 0.5F, 0.6F))),
                        &images, 1, &of_images));
    formula_keep(self, mr_op_equal(of_images, mr_op_scalar(result, 0)));
    return result;
}

static void a_window_of_zeros_gives_exactly_zero(void **state)
{
    formula_check(*state, spots_on_black, 12, OP_CONVOLUTION, 3e-5);
}

/* A pixel in a hundred or so holds `stand_in` in every channel. */
static mr_tensor *with_missing_data(formula *self, mr_tensor *images, float stand_in, mr_tensor **is_missing)
{
    mr_shape pixels = MR_SHAPE(tensor_dim(images, 0), tensor_dim(images, 1), tensor_dim(images, 2), 1);
    *is_missing = mr_op_less(formula_variable(self, pixels, 1, 0), mr_op_scalar(images, -0.98));
    return mr_op_where(*is_missing, mr_op_scalar(images, stand_in), images);
}

/* Leaves out the windows that hold missing data, and tells which results are NaN. */
static mr_tensor *apart_from_missing_data(formula *self, mr_tensor *result, mr_tensor *windows_with_some)
{
    formula_keep(self, mr_op_equal(result, result));
    return mr_op_where(mr_op_less(mr_op_scalar(result, 0.5), windows_with_some), mr_op_scalar(result, 0),
                       result);
}

static mr_tensor *beside_missing_data(formula *self)
{
    self->is_absolute = true;
    int groups = RIG_CHOOSE(self->rig, 1, 1, 2);
    int64_t channels = groups * RIG_CHOOSE(self->rig, 16, 70);
    mr_shape shape = MR_SHAPE(9, rig_between(self->rig, 8, 19), rig_between(self->rig, 8, 19), channels);
    window_request request = {{3, 3}, {1, 1}, {1, 1}, .same = rig_between(self->rig, 0, 1)};
    mr_tensor *kernel = formula_input(self, MR_SHAPE(3, 3, channels / groups, channels), 0.2F);
    mr_tensor *ones = formula_variable(self, MR_SHAPE(3, 3, 1, 1), 0, 1);
    mr_tensor *images = formula_variable(self, shape, 1, 0);
    mr_tensor *is_missing, *of_images, *of_missing;

    /* Only finite stand-ins leave the kernel a gradient. */
    float stand_in = (const float[]){-9999, 1e30F, INFINITY, NAN}[self->number % 4];
    mr_tensor *result =
        op_convolution(with_missing_data(self, images, stand_in, &is_missing), kernel, request, groups);
    mr_tensor *missing = mr_op_cast(is_missing, MR_FLOAT32);
    mr_tensor *counts = op_convolution(missing, ones, request, 1);
    result = apart_from_missing_data(self, result, counts);
    formula_keep(self, result);

    /* As a transposed convolution takes them. */
    mr_tensor *clean = op_convolution(images, kernel, request, groups);
    mr_tensor *upstream =
        with_missing_data(self, formula_variable(self, clean->shape, 1, 0), stand_in, &is_missing);
    assert_true(graph_gradients(mr_op_multiply(clean, upstream), &images, 1, &of_images));
    assert_true(graph_gradients(mr_op_multiply(counts, is_missing), &missing, 1, &of_missing));
    formula_keep(self, apart_from_missing_data(self, of_images, of_missing));
    return isfinite(stand_in) ? result : clean;
}

static void missing_data_spoils_only_the_windows_that_hold_it(void **state)
{
    formula_check(*state, beside_missing_data, IS_SANITIZED ? 4 : 24, OP_CONVOLUTION_KERNEL_GRADIENT, 1e-5);
}

static mr_tensor *black_images_and_a_nan_weight(formula *self)
{
    mr_tensor *kernel = formula_variable(self, MR_SHAPE(3, 3, 8, 16), 1, 0);
    self->state.items[4 * 8 * 16 + 5] = NAN;
    mr_tensor *images = formula_variable(self, MR_SHAPE(9, 10, 10, 8), 0, 0);
    mr_tensor *result = op_convolution(images, kernel, (window_request){{3, 3}, {1, 1}, {1, 1}, false}, 1);
    return mr_op_multiply(mr_op_equal(result, result), formula_input(self, MR_SHAPE(16), 1));
}

static void a_window_of_zeros_hides_no_nan_weight(void **state)
{
    formula_check(*state, black_images_and_a_nan_weight, 1, OP_CONVOLUTION, 1e-5);
}

static void winograds_method_loses_little_accuracy(void **state)
{
    formula_check(*state, three_by_three, 20, OP_CONVOLUTION_KERNEL_GRADIENT, 1e-5);
    formula_check(*state, three_by_three_in_narrow_groups, 12, OP_CONVOLUTION_KERNEL_GRADIENT, 1e-5);
    formula_check(*state, three_by_three_on_small_images, 4, OP_CONVOLUTION_INPUT_GRADIENT, 1e-5);
    formula_check(*state, three_by_three_in_bfloat16, 4, A_PAIRED_KERNEL, 1e-5);
    formula_check(*state, three_by_three_on_large_images, 1, OP_CONVOLUTION_KERNEL_GRADIENT, 1e-5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_window_of_zeros_gives_exactly_zero),
        TEST(missing_data_spoils_only_the_windows_that_hold_it),
        TEST(a_window_of_zeros_hides_no_nan_weight),
        TEST(winograds_method_loses_little_accuracy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
