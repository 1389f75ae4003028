/* RandAugment gives torchvision's results, and random erasing covers a rectangle. */
#include "tests/data/samples.h"

#include "data/engine/element.h"

#include <jansson.h>
#include <zlib.h>

/* Levels from 20 to 230, so that every operation changes some. */
static mr_array picture(fixture *test, int64_t height, int64_t width, int64_t channels)
{
    uint64_t count = (uint64_t)(height * width * channels);
    uint8_t *pixels = arena_allocate(&test->memory, count, 1);
    for (uint64_t i = 0; i < count; i++)
        pixels[i] = (uint8_t)(20 + (i * i * 2654435761 >> 13) % 211);
    return (mr_array){NULL, MR_UINT8, MR_SHAPE(1, height, width, channels), pixels};
}

static const void *values_of(const mr_element *element, const char *name)
{
    assert_non_null(element);
    return mr_element_find(element, name)->data;
}

static void check_results(fixture *test, mr_dataset *data, json_t *results)
{
    json_t *unseen = json_copy(results);
    mr_iterator *iterator = mr_iterator_new(data, .epochs = 200);
    for (const mr_element *example; (example = mr_iterator_next(iterator));) {
        const mr_array *x = mr_element_find(example, "x");
        json_int_t checksum = (json_int_t)crc32_z(0, x->data, array_bytes(x));
        bool is_known = false;
        const char *name;
        json_t *expected;
        json_object_foreach (results, name, expected) {
            is_known |= checksum == json_integer_value(expected);
            if (checksum == json_integer_value(expected))
                json_object_del(unseen, name);
        }
        if (!is_known)
            json_object_set_new(unseen, "a result that is not torchvision's", json_null());
    }
    assert_ok(test->mr);
    if (json_object_size(unseen))
        fail_msg("these differ: %s", json_dumps(unseen, 0));
    json_decref(unseen);
}

static void rand_augment_gives_each_of_torchvisions_results_and_no_other(void **state)
{
    fixture *test = *state;
    json_t *cases =
        json_load_file(source_path(test, "tests/data/augmentation/rand_augment_cases.json"), 0, NULL);
    assert_non_null(cases);
    size_t i;
    json_t *row, *results;
    json_array_foreach (cases, i, row) {
        int height, width, channels, magnitude;
        assert_int_equal(json_unpack(row, "{s[iii] si so}", "shape", &height, &width, &channels, "magnitude",
                                     &magnitude, "results", &results),
                         0);
        mr_dataset *image = mr_dataset_arrays(test->mr, picture(test, height, width, channels));
        check_results(test, mr_dataset_rand_augment(image, .operations = 1, .magnitude = {true, magnitude}),
                      results);
    }
    json_decref(cases);
}

static void rand_augment_works_on_the_range_that_it_finds_or_refuses(void **state)
{
    fixture *test = *state;
    enum {
        COUNT = 6 * 7 * 3
    };
    mr_dataset *bytes = mr_dataset_arrays(test->mr, picture(test, 6, 7, 3));
    const struct {
        double scale, white;
    } ranges[] = {{1, 0}, {1.0 / 255, 0}, {257, 65535}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        mr_dataset *scaled = mr_dataset_rescale(bytes, ranges[i].scale);
        mr_iterator *got =
            mr_iterator_new(mr_dataset_rand_augment(scaled, .white = ranges[i].white), .epochs = 20);
        mr_iterator *expected = mr_iterator_new(
            mr_dataset_rescale(mr_dataset_rand_augment(bytes), ranges[i].scale), .epochs = 20);
        for (int epoch = 0; epoch < 20; epoch++)
            assert_close(values_of(mr_iterator_next(got), "x"), values_of(mr_iterator_next(expected), "x"),
                         COUNT, 1e-6);
    }
    for (const char *const *convention = MR_NAMES("tf", "torch", "caffe"); *convention; convention++)
        assert_refused(test, mr_dataset_rand_augment(mr_dataset_normalize(bytes, .convention = *convention)),
                       "before", "scaled");
    assert_refused(test, mr_dataset_rand_augment(mr_dataset_rescale(bytes, 0.01)), "to 2.29", ".white");
    assert_refused(test, mr_dataset_rand_augment(mr_dataset_rescale(bytes, 257)), "0 to 255", ".white");
    assert_refused(test, mr_dataset_rand_augment(mr_dataset_arrays(test->mr, picture(test, 2, 2, 5))), "RGB");
    assert_refused(test, mr_dataset_rand_augment(bytes, .magnitude = {true, 31}), "magnitude");
}

/* Alpha moves with the colours and keeps its levels, as a mask must. */
static void rand_augment_moves_a_mask_and_leaves_its_classes(void **state)
{
    fixture *test = *state;
    enum {
        PIXELS = 9 * 11
    };
    mr_array image = picture(test, 9, 11, 4);
    int32_t classes[PIXELS];
    for (int i = 0; i < PIXELS; i++)
        classes[i] = ((const uint8_t *)image.data)[4 * i + 3];
    mr_dataset *data = mr_dataset_arrays(test->mr, image, {NULL, MR_INT32, MR_SHAPE(1, 9, 11), classes});
    mr_iterator *iterator = mr_iterator_new(mr_dataset_rand_augment(data, .operations = 3), .epochs = 40);
    int moved = 0;
    for (const mr_element *example; (example = mr_iterator_next(iterator));) {
        const uint8_t *pixels = values_of(example, "x");
        const int32_t *mask = values_of(example, "y");
        for (int i = 0; i < PIXELS; i++) {
            assert_int_equal(mask[i], pixels[4 * i + 3]);
            moved += mask[i] != classes[i];
        }
    }
    assert_true(moved > 0);
}

enum {
    SIDE = 30
};

/* The area of the rectangle of pixels that differ from `before`, each of which must be `fill`. */
static int erased_area(const float *before, const float *after, float fill)
{
    int top = SIDE, bottom = -1, left = SIDE, right = -1, count = 0;
    for (int i = 0; i < SIDE * SIDE; i++) {
        if (after[i] == before[i])
            continue;
        assert_close(&after[i], &fill, 1, 1e-6);
        top = count++ ? top : i / SIDE;
        bottom = i / SIDE;
        left = i % SIDE < left ? i % SIDE : left;
        right = i % SIDE > right ? i % SIDE : right;
    }
    assert_true(!count || count == (bottom - top + 1) * (right - left + 1));
    return count;
}

static void erasing_covers_a_rectangle_of_half_the_images_with_their_mean(void **state)
{
    fixture *test = *state;
    const float *pixels = random_floats(test, (size_t)SIDE * SIDE, 1);
    double mean = 0;
    for (int i = 0; i < SIDE * SIDE; i++)
        mean += (double)pixels[i] / (SIDE * SIDE);
    mr_dataset *image = mr_dataset_arrays(test->mr, {NULL, MR_FLOAT32, MR_SHAPE(1, SIDE, SIDE), pixels});
    mr_iterator *iterator = mr_iterator_new(mr_dataset_random_erase(image), .epochs = 200);
    int erased = 0, total = 0;
    for (const mr_element *example; (example = mr_iterator_next(iterator));) {
        int area = erased_area(pixels, values_of(example, "x"), (float)mean);
        assert_true(!area || (area >= 0.015 * SIDE * SIDE && area <= 0.36 * SIDE * SIDE));
        erased += area > 0;
        total += area;
    }
    assert_in_range(erased, 75, 125);
    assert_in_range(total / erased, 0.145 * SIDE * SIDE, 0.205 * SIDE * SIDE);
    mr_dataset *filled = mr_dataset_random_erase(image, .probability = {true, 1}, .fill = {true, 7});
    assert_true(erased_area(pixels, values_of(mr_dataset_peek(filled), "x"), 7) > 0);
    assert_refused(test, mr_dataset_random_erase(image, .least_area = 0.5), "least_area");
}

static mr_dataset *augmented_batches(fixture *test, mr_context *mr)
{
    mr_array images = picture(test, 40, 5, 3);
    images.shape = MR_SHAPE(10, 4, 5, 3);
    static const uint8_t labels[] = {0, 1, 2, 0, 1, 2, 0, 1, 2, 0};
    mr_dataset *data = mr_dataset_arrays(mr, images, {NULL, MR_UINT8, MR_SHAPE(10), labels});
    data = mr_dataset_prepare(data, .augment = MR_NAMES("erase", "flip", "randaugment"));
    return mr_dataset_repeat(mr_dataset_random_mix(mr_dataset_batch(mr_dataset_shuffle(data), 4), 0.2, 1), 3);
}

static void the_stages_continue_from_any_cursor_with_other_threads(void **state)
{
    fixture *test = *state;
    mr_context *other = fixture_context(test, 3, 5);
    mr_context *mr = fixture_context(test, 1, 5);
    for (int taken = 0; taken < 9; taken += 2) {
        mr_iterator *first = mr_iterator_new(augmented_batches(test, mr));
        for (int i = 0; i < taken; i++)
            assert_non_null(mr_iterator_next(first));
        size_t size;
        const void *cursor = mr_iterator_save(first, &size);
        mr_iterator *second = mr_iterator_new(augmented_batches(test, other));
        assert_int_equal(mr_iterator_restore(second, cursor, size), MR_OK);
        const char *name = taken % 4 ? "y" : "x";
        assert_string_equal(iterator_text(test, second, name), iterator_text(test, first, name));
    }
    mr_context_finish(mr);
    mr_context_finish(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(rand_augment_gives_each_of_torchvisions_results_and_no_other),
        TEST(rand_augment_works_on_the_range_that_it_finds_or_refuses),
        TEST(rand_augment_moves_a_mask_and_leaves_its_classes),
        TEST(erasing_covers_a_rectangle_of_half_the_images_with_their_mean),
        TEST(the_stages_continue_from_any_cursor_with_other_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
