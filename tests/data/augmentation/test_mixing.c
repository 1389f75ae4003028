/* MixUp and CutMix: their images and labels, and how an estimator scores those. */
#include "tests/data/samples.h"

#include <math.h>

enum {
    EXAMPLES = 6,
    CLASSES = 3,
    SIDE = 8,
    PIXELS = SIDE * SIDE,
};

static const int64_t three_classes[EXAMPLES] = {0, 1, 2, 2, 0, 1};
static const int64_t two_classes[EXAMPLES] = {0, 1, 1, 1, 0, 1};

/* Each image is filled with its label. */
static mr_array images_of(fixture *test, const int64_t *labels)
{
    uint8_t *pixels = arena_allocate(&test->memory, EXAMPLES, PIXELS);
    for (int i = 0; i < EXAMPLES * PIXELS; i++)
        pixels[i] = (uint8_t)labels[i / PIXELS];
    return (mr_array){NULL, MR_UINT8, MR_SHAPE(EXAMPLES, SIDE, SIDE, 1), pixels};
}

static mr_dataset *examples_of(fixture *test, const int64_t *labels)
{
    return mr_dataset_arrays(test->mr, images_of(test, labels), {NULL, MR_INT64, MR_SHAPE(EXAMPLES), labels});
}

static const float *floats_of(const mr_element *batch, const char *name)
{
    const mr_array *array = mr_element_find(batch, name);
    assert_true(array && array->dtype == MR_FLOAT32);
    return array->data;
}

/* Returns whether the image was blended, and not cut. */
static bool check_example(const float *pixels, const float *row)
{
    double mean = 0;
    for (int i = 0; i < PIXELS; i++)
        mean += pixels[i] / PIXELS;
    assert_true(fabs(row[0] + row[1] + row[2] - 1.0) < 1e-6 && fabs(row[1] + 2 * row[2] - mean) < 1e-6);
    assert_true(row[0] * row[1] * row[2] == 0);
    return pixels[0] != floorf(pixels[0]);
}

static void a_label_holds_the_shares_of_its_image(void **state)
{
    fixture *test = *state;
    const struct {
        double mixup, cutmix;
        int least_blended, most_blended;
    } cases[] = {{1, 0, 190, 200}, {0, 1, 0, 0}, {1, 1, 75, 125}};
    mr_dataset *batches = mr_dataset_batch(examples_of(test, three_classes), EXAMPLES);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mr_iterator *iterator =
            mr_iterator_new(mr_dataset_random_mix(batches, cases[i].mixup, cases[i].cutmix), .epochs = 40);
        int blended = 0, mixed = 0;
        for (const mr_element *batch; (batch = mr_iterator_next(iterator));) {
            assert_memory_equal(mr_element_find(batch, "mix_class")->data, three_classes,
                                sizeof three_classes);
            for (size_t j = 0; j < EXAMPLES; j++) {
                const float *row = floats_of(batch, "y") + j * CLASSES;
                blended += check_example(floats_of(batch, "x") + j * PIXELS, row);
                mixed += row[three_classes[j]] < 1;
            }
        }
        assert_in_range(blended, cases[i].least_blended, cases[i].most_blended);
        assert_in_range(mixed, 150, 200);
    }
}

static void shares_have_the_mean_and_variance_of_the_beta_distribution(void **state)
{
    fixture *test = *state;
    const float values[] = {1, 0};
    mr_dataset *pair =
        mr_dataset_batch(mr_dataset_arrays(test->mr, {NULL, MR_FLOAT32, MR_SHAPE(2), values}), 2);
    const double alphas[] = {0.001, 0.2, 1, 8};
    for (size_t i = 0; i < COUNT_OF(alphas); i++) {
        double sum = 0, squares = 0;
        mr_iterator *iterator = mr_iterator_new(mr_dataset_random_mix(pair, alphas[i]), .epochs = 2000);
        for (const mr_element *batch; (batch = mr_iterator_next(iterator));) {
            sum += *floats_of(batch, "x");
            squares += pow(*floats_of(batch, "x") - 0.5, 2);
        }
        assert_true(fabs(sum / 2000 - 0.5) < 0.04);
        assert_true(fabs(squares / 2000 * 4 * (2 * alphas[i] + 1) - 1) < 0.1);
    }
}

static void quantities_and_weights_are_blended_so_that_each_label_keeps_its_weight(void **state)
{
    fixture *test = *state;
    const float values[] = {1, 0}, labels[] = {0.5F, 10}, weights[] = {3, 1};
    mr_dataset *pair = mr_dataset_arrays(test->mr, {NULL, MR_FLOAT32, MR_SHAPE(2), values},
                                         {NULL, MR_FLOAT32, MR_SHAPE(2), labels},
                                         &(mr_array){"weight", MR_FLOAT32, MR_SHAPE(2), weights}, 1);
    const mr_element *batch = mr_dataset_peek(mr_dataset_random_mix(mr_dataset_batch(pair, 2), 8));
    float share = *floats_of(batch, "x");
    float weight = 3 * share + (1 - share);
    float label = (3 * share * 0.5F + (1 - share) * 10) / weight;
    assert_close(floats_of(batch, "weight"), &weight, 1, 1e-6);
    assert_close(floats_of(batch, "y"), &label, 1, 1e-6);
}

static void rows_follow_the_classes_that_an_iterator_asks_for(void **state)
{
    fixture *test = *state;
    const int64_t labels[EXAMPLES] = {1, 1, 1, 1, 1, 1};
    mr_dataset *data =
        mr_dataset_arrays(test->mr, images_of(test, labels), {NULL, MR_INT64, MR_SHAPE(EXAMPLES), labels},
                          .class_names = MR_NAMES("cat", "dog"));
    data = mr_dataset_random_mix(mr_dataset_batch(mr_dataset_take(data, 2), 2), 1);
    mr_iterator *iterator = mr_iterator_new(data, .class_names = MR_NAMES("ant", "cat", "cow", "dog"));
    assert_string_equal(iterator_text(test, iterator, "y"), "[0 0 0 1 0 0 0 1]");
}

static void what_cannot_be_mixed_is_refused(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_dataset *examples = examples_of(test, three_classes);
    mr_dataset *batches = mr_dataset_batch(examples, 2);
    mr_array images = images_of(test, three_classes);
    assert_refused(test, mr_dataset_random_mix(batches), ".mixup");
    assert_refused(test, mr_dataset_random_mix(examples, 1), "after batching");
    assert_refused(test, mr_dataset_random_mix(mr_dataset_batch(examples, 1), 1), "2 or more");
    assert_refused(test, mr_dataset_prepare(examples, .augment = MR_NAMES("cutmix")),
                   "mr_dataset_random_mix");
    assert_refused(test, mr_dataset_random_mix(mr_dataset_random_mix(batches, 1), 0, 1), "mixed already");
    assert_refused(test, mr_dataset_random_mix(batches, 1, .classes = 2), "row 2", "0 to 1");
    assert_refused(test, mr_dataset_random_mix(mr_dataset_batch(mr_dataset_arrays(mr, images, images), 2), 1),
                   "mask");
    assert_refused(test, mr_dataset_random_mix(mr_dataset_rename(batches, "y", "labels/a"), 1), "labels/a");
    assert_refused(test, mr_dataset_random_mix(mr_dataset_reshape(batches, MR_SHAPE(2, PIXELS)), 0, 1),
                   "CutMix", "images");
    assert_refused(test, mr_dataset_random_mix(mr_dataset_batch(numbers(test, mr, 0, 4), 2), 1), "MixUp",
                   "int64");
}

/* It starts with equal chances for all classes. */
static mr_model *classifier(mr_context *mr, int outputs, const char *loss)
{
    mr_model *model = mr_sequential(
        mr_input(mr, MR_SHAPE(SIDE, SIDE, 1)), mr_flatten(mr),
        mr_dense(mr, outputs, outputs > 1 ? "softmax" : "sigmoid", "head", .kernel_initializer = "zeros"));
    mr_model_compile(model, mr_sgd(mr, 1), loss, MR_NAMES("accuracy"));
    return model;
}

/* The gradient of a weighted cross-entropy of soft rows, for the bias of one output. */
static float bias_after_a_step(mr_dataset *batches, int output, int outputs, const double *class_weights)
{
    double bias = 0;
    mr_iterator *iterator = mr_iterator_new(batches);
    for (const mr_element *batch; (batch = mr_iterator_next(iterator));) {
        mr_shape shape = mr_element_find(batch, "y")->shape;
        for (int64_t i = 0; i < mr_shape_size(shape); i++) {
            int64_t label = i % shape.dims[1];
            double error = outputs > 1 ? (label == output) - 1.0 / outputs : (double)label - 0.5;
            bias += class_weights[label] * floats_of(batch, "y")[i] * error / EXAMPLES;
        }
    }
    return (float)bias;
}

static void every_cross_entropy_learns_the_soft_rows_with_class_weights_and_accumulation(void **state)
{
    fixture *test = *state;
    static const double equal[] = {1, 1, 1, 1}, unequal[] = {1, 5, 2, 3};
    const struct {
        const char *loss;
        int outputs;
        const double *weights;
    } cases[] = {
        {MR_SPARSE_CATEGORICAL_CROSSENTROPY, 3, NULL}, {MR_SPARSE_CATEGORICAL_CROSSENTROPY, 4, unequal},
        {MR_CATEGORICAL_CROSSENTROPY, 4, NULL},        {MR_CATEGORICAL_CROSSENTROPY, 3, unequal},
        {MR_BINARY_CROSSENTROPY, 1, unequal},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int outputs = cases[i].outputs;
        mr_dataset *plain = mr_dataset_batch(examples_of(test, outputs > 1 ? three_classes : two_classes), 4);
        mr_dataset *mixed = mr_dataset_random_mix(plain, 1, 1);
        mr_model *model = classifier(test->mr, outputs, cases[i].loss);
        mr_numbers weights = {!cases[i].weights ? 0 : outputs > 1 ? (size_t)outputs : 2, cases[i].weights};
        mr_train(mr_estimator_new(model, .accumulate = 2), .dataset = mixed, .class_weights = weights,
                 .evaluate = true, .evaluation_dataset = plain);
        assert_ok(test->mr);
        float expected[4];
        for (int output = 0; output < outputs; output++)
            expected[output] = bias_after_a_step(mixed, output, outputs, weights.count ? unequal : equal);
        assert_close(mr_model_find_weight(model, "head/bias").data, expected, (size_t)outputs, 1e-4);
    }
}

static void more_mixed_classes_than_outputs_are_refused(void **state)
{
    fixture *test = *state;
    mr_dataset *mixed = mr_dataset_random_mix(mr_dataset_batch(examples_of(test, three_classes), 3), 1);
    mr_train(mr_estimator_new(classifier(test->mr, 2, MR_SPARSE_CATEGORICAL_CROSSENTROPY)), .dataset = mixed);
    assert_error(test->mr, "up to 2", "0 to 1");
}

static void rows_that_change_after_mixing_are_refused_until_they_lose_their_mark(void **state)
{
    fixture *test = *state;
    mr_dataset *mixed = mr_dataset_random_mix(mr_dataset_batch(examples_of(test, three_classes), 3), 1);
    mr_dataset *smoothed = mr_dataset_rescale(mixed, 0.7, 0.1, .name = "y");
    mr_model *model = classifier(test->mr, 3, MR_CATEGORICAL_CROSSENTROPY);
    mr_train(mr_estimator_new(model), .dataset = smoothed);
    assert_error(test->mr, "changed since it was mixed", "mix_class");
    mr_train(mr_estimator_new(model), .dataset = mr_dataset_rename(smoothed, "mix_class", NULL));
    assert_ok(test->mr);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_label_holds_the_shares_of_its_image),
        TEST(shares_have_the_mean_and_variance_of_the_beta_distribution),
        TEST(quantities_and_weights_are_blended_so_that_each_label_keeps_its_weight),
        TEST(rows_follow_the_classes_that_an_iterator_asks_for),
        TEST(what_cannot_be_mixed_is_refused),
        TEST(every_cross_entropy_learns_the_soft_rows_with_class_weights_and_accumulation),
        TEST(more_mixed_classes_than_outputs_are_refused),
        TEST(rows_that_change_after_mixing_are_refused_until_they_lose_their_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
