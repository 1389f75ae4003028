/* A resize with a convention gives Pillow's pixels, and works with the other stages. */
#include "tests/data/images/pillow_cases.h"
#include "tests/data/samples.h"

#include "core/base/array.h"
#include "core/base/random.h"
#include "data/engine/element.h"

#include <zlib.h>

static void every_filter_gives_pillows_bytes(void **state)
{
    fixture *test = *state;
    json_t *cases = pillow_cases(test);
    size_t i;
    json_t *row;
    json_array_foreach (json_object_get(cases, "resizes"), i, row) {
        int height, width, channels, to_height, to_width, filter;
        json_int_t checksum;
        assert_int_equal(json_unpack(row, "[iiiiiiI]", &height, &width, &channels, &to_height, &to_width,
                                     &filter, &checksum),
                         0);
        mr_dataset *data = mr_dataset_resize(picture(test, height, width, channels), to_height, to_width,
                                             (mr_interpolation)filter, .convention = "timm");
        const mr_array *image = first_image(test, data);
        assert_int_equal(crc32_z(0, image->data, array_bytes(image)), checksum);
        assert_same_under_each_cap(test, data);
    }
    json_decref(cases);
}

static void computing_only_the_middle_changes_no_pixel(void **state)
{
    fixture *test = *state;
    random_stream draws = {.key = 2};
    for (int trial = 0; trial < 120; trial++) {
        int size[4];
        for (int i = 0; i < 4; i++)
            size[i] = 1 + (int)random_below(&draws, 45);
        mr_interpolation filter = (mr_interpolation)(1 + trial % 6);
        mr_dataset *data =
            mr_dataset_crop(picture(test, size[0] + 2, size[1] + 2, 1 + trial % 5), size[0], size[1]);
        mr_dataset *whole =
            mr_dataset_resize(data, 2 * size[2], 2 * size[3], filter, .convention = "transformers");
        const mr_array *expected = first_image(test, mr_dataset_crop(whole, size[2], size[3]));
        const mr_array *got =
            first_image(test, mr_dataset_resize(data, size[2], size[3], filter, .convention = "transformers",
                                                .crop_share = 0.5));
        assert_memory_equal(got->data, expected->data, array_bytes(expected));
    }
}

static void floats_are_framed_as_bytes_are(void **state)
{
    fixture *test = *state;
    for (int trial = 0; trial < 12; trial++) {
        mr_dataset *bytes = picture(test, 21 + trial % 2 * 20, 30, 3);
        const mr_array *images[2];
        for (int i = 0; i < 2; i++)
            images[i] =
                first_image(test, mr_dataset_resize(i ? mr_dataset_cast(bytes, MR_FLOAT32) : bytes, 11, 11,
                                                    .fit = (mr_fit)(1 + trial % 3), .convention = "timm",
                                                    .crop_share = trial < 6 ? 0.8 : 1.2));
        assert_int_equal(array_bytes(images[1]), 11 * 11 * 3 * sizeof(float));
        for (size_t i = 0; i < array_bytes(images[0]); i++) /* half a level for each of two roundings */
            assert_float_equal(((const uint8_t *)images[0]->data)[i], ((const float *)images[1]->data)[i],
                               1.01);
    }
}

static void a_mask_keeps_its_classes_and_its_place(void **state)
{
    fixture *test = *state;
    const uint8_t classes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    mr_array image = {NULL, MR_UINT8, MR_SHAPE(1, 2, 5, 1), classes};
    mr_dataset *data = mr_dataset_arrays(test->mr, .x = image, .y = image);
    mr_dataset *timm = mr_dataset_resize(data, 2, 2, .fit = MR_FIT_CROP, .convention = "timm");
    assert_yields(test, timm, "[3 4 8 9]");
    assert_labels(test, timm, "[3 4 8 9]");
    assert_labels(test, mr_dataset_resize(data, 2, 2, .fit = MR_FIT_CROP, .convention = "transformers"),
                  "[2 3 7 8]");
}

static void another_size_keeps_the_remembered_share(void **state)
{
    fixture *test = *state;
    mr_dataset *photo = mr_dataset_decode_image(picture(test, 30, 41, 3));
    mr_dataset *sizes[2];
    for (int i = 0; i < 2; i++)
        sizes[i] = mr_dataset_resize(photo, 8 << i, 8 << i, MR_INTERPOLATE_HAMMING, MR_FIT_CROP,
                                     .convention = "timm", .crop_share = 0.875);
    mr_dataset *again = mr_dataset_prepare(picture(test, 30, 41, 3), mr_dataset_preprocessing(sizes[0]),
                                           .height = 16, .width = 16);
    assert_string_equal(mr_dataset_preprocessing(again), mr_dataset_preprocessing(sizes[1]));
    assert_string_equal(dataset_text(test, again, "x"), dataset_text(test, sizes[1], "x"));
}

static void unusable_options_and_images_are_refused(void **state)
{
    fixture *test = *state;
    mr_dataset *data = picture(test, 1, 9000, 1);
    mr_dataset_resize(data, 4, 4, .convention = "keras");
    assert_error(test->mr, "keras", "timm or transformers");
    mr_dataset_resize(data, 4, 4, .crop_share = 0.9);
    assert_error(test->mr, "needs a convention");
    mr_dataset_resize(data, 4, 4, .convention = "timm", .crop_share = NAN);
    assert_error(test->mr, "crop_share");
    assert_refused(test, mr_dataset_resize(data, 224, 224, .fit = MR_FIT_CROP, .convention = "timm"),
                   "too long and narrow");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_filter_gives_pillows_bytes),        TEST(computing_only_the_middle_changes_no_pixel),
        TEST(floats_are_framed_as_bytes_are),          TEST(a_mask_keeps_its_classes_and_its_place),
        TEST(another_size_keeps_the_remembered_share), TEST(unusable_options_and_images_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
