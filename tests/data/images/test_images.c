/* Image stages follow their formulas, whether or not they are fused, and treat an image and its
 * mask alike. */
#include "tests/data/samples.h"

#include "core/base/array.h"
#include "core/base/random.h"
#include "core/base/threads/processor.h"
#include "core/storage/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

static mr_dataset *one_image(fixture *test, mr_dtype dtype, mr_shape shape, const void *values)
{
    return mr_dataset_arrays(test->mr, .x = {NULL, dtype, shape_with_first(1, shape), values});
}

static const float *floats_of(fixture *test, const mr_element *element, const char *name)
{
    assert_ok(test->mr);
    const mr_array *array = mr_element_find(element, name);
    size_t count = (size_t)mr_shape_size(array->shape);
    float *values = arena_allocate(&test->memory, count, sizeof *values);
    dtype_convert(values, MR_FLOAT32, array->data, array->dtype, count);
    return values;
}

static const float *first_floats(fixture *test, mr_dataset *data)
{
    return floats_of(test, mr_dataset_peek(data), "x");
}

static double sinc(double t)
{
    return t == 0 ? 1 : sin(M_PI * t) / (M_PI * t);
}

/* The weight of input j in output i, from n pixels to m, before the weights are divided by their sum. */
static double formula(mr_interpolation method, bool antialias, int n, int m, int i, int j)
{
    double s = (double)n / m;
    double t = fabs(j + 0.5 - (i + 0.5) * s) / (antialias ? fmax(s, 1) : 1);
    switch (method) {
    case MR_INTERPOLATE_NEAREST:
        return j == (int)(((float)i + 0.5F) * ((float)n / (float)m));
    case MR_INTERPOLATE_AREA:
        return fmax(0, fmin((i + 1) * s, j + 1) - fmax(i * s, j));
    case MR_INTERPOLATE_BILINEAR:
        return fmax(0, 1 - t);
    case MR_INTERPOLATE_BICUBIC:
        return t < 1   ? 1.5 * t * t * t - 2.5 * t * t + 1
               : t < 2 ? -0.5 * t * t * t + 2.5 * t * t - 4 * t + 2
                       : 0;
    default:
        return t < 3 ? sinc(t) * sinc(t / 3) : 0;
    }
}

static void resizing_follows_the_formula_on_awkward_shapes(void **state)
{
    fixture *test = *state;
    random_stream draws = {.key = 1};
    for (int trial = 0; trial < 200; trial++) {
        int size[4];
        for (int i = 0; i < 4; i++)
            size[i] = 1 + (int)random_below(&draws, 14);
        int channels = 1 + (int)random_below(&draws, 6);
        mr_interpolation method = (mr_interpolation)(1 + trial % 5);
        bool antialias = trial % 2;
        const float *pixels = random_floats(test, (size_t)size[0] * size[1] * channels, (uint64_t)trial);
        size_t count = (size_t)size[2] * size[3] * channels;
        float *expected = arena_allocate(&test->memory, count, sizeof *expected);
        for (int out = 0; out < (int)count; out++) {
            double sum = 0;
            double weights = 0;
            for (int in = 0; in < size[0] * size[1]; in++) {
                double weight =
                    formula(method, antialias, size[0], size[2], out / channels / size[3], in / size[1]) *
                    formula(method, antialias, size[1], size[3], out / channels % size[3], in % size[1]);
                sum += weight * pixels[in * channels + out % channels];
                weights += weight;
            }
            expected[out] = (float)(sum / weights);
        }
        mr_dataset *image = one_image(test, MR_FLOAT32, MR_SHAPE(size[0], size[1], channels), pixels);
        assert_close(
            first_floats(test, mr_dataset_resize(image, size[2], size[3], method, .antialias = antialias)),
            expected, count, 1e-4);
    }
}

static void resizing_bytes_gives_the_same_bits_as_resizing_floats(void **state)
{
    fixture *test = *state;
    random_stream draws = {.key = 3};
    for (int trial = 0; trial < 300; trial++) {
        mr_scope *scope = mr_scope_begin(test->mr);
        int size[4];
        for (int i = 0; i < 4; i++)
            size[i] = 1 + (int)random_below(&draws, i % 2 ? 50 : 6);
        mr_shape shape = MR_SHAPE(size[0], size[1], 1 + trial % 5);
        uint8_t *pixels =
            memory_allocate(&test->error, (size_t)mr_shape_size(shape), 1); /* ASan sees its end */
        for (int64_t i = 0; i < mr_shape_size(shape); i++)
            pixels[i] = (uint8_t)random_bits(&draws);
        const mr_array *results[2];
        for (int i = 0; i < 2; i++) {
            mr_dataset *data =
                mr_dataset_cast(one_image(test, MR_UINT8, shape, pixels), i ? MR_FLOAT32 : MR_UINT8);
            data = mr_dataset_resize(data, size[2], size[3], .fit = (mr_fit)(1 + trial % 3));
            data = mr_dataset_random_flip(data, true, true, .seed = 1 + (uint64_t)trial);
            data = mr_dataset_normalize(data, .convention = shape.dims[2] == 3 ? "caffe" : "tf");
            results[i] = mr_element_at(mr_dataset_peek(data), 0);
        }
        assert_memory_equal(results[0]->data, results[1]->data,
                            (size_t)mr_shape_size(results[1]->shape) * sizeof(float));
        mr_scope_end(scope);
        memory_free(pixels);
    }
}

static void a_batch_too_large_for_the_caches_holds_its_images(void **state)
{
    fixture *test = *state;
    /* Each of these widths takes another kernel. */
    for (int64_t width = 10; width < 2000; width *= 12) {
        mr_shape shape = MR_SHAPE(9, width, 3);
        const float *bytes = random_floats(test, (size_t)mr_shape_size(shape), 1);
        mr_dataset *image = mr_dataset_resize(one_image(test, MR_UINT8, shape, bytes), 512, 352);
        size_t size = 512 * 352 * 3;
        const float *batch = first_floats(test, mr_dataset_batch(mr_dataset_repeat(image, 4), 4));
        for (size_t i = 0; i < 4; i++)
            assert_int_equal(memcmp(batch + i * size, first_floats(test, image), size * sizeof *batch), 0);
    }
}

static mr_dataset *chosen_stage(mr_dataset *data, uint64_t choice)
{
    static const double mean[] = {1, 20, 300};
    switch (choice % 8) {
    case 0:
    case 1:
        return mr_dataset_resize(data, 5 + (int)(choice / 8 % 6), 5 + (int)(choice / 48 % 6),
                                 (mr_interpolation)(1 + choice / 288 % 5),
                                 .fit = (mr_fit)(1 + choice / 1440 % 3));
    case 2:
        return mr_dataset_random_crop(data, 4, 3);
    case 3:
    case 4:
        return mr_dataset_random_flip(data, .horizontal = true, .vertical = true);
    case 5:
        return mr_dataset_rescale(data, 0.5, .offset = 3);
    case 6:
        return mr_dataset_normalize(data, (mr_numbers){3, mean});
    default:
        return mr_dataset_normalize(data, .convention = "caffe");
    }
}

static void fused_stages_give_what_they_give_one_by_one(void **state)
{
    fixture *test = *state;
    static const mr_dtype dtypes[] = {MR_UINT8, MR_FLOAT32, MR_INT16};
    random_stream draws = {.key = 2};
    uint8_t bytes[3 * 9 * 7 * 3];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)random_bits(&draws);
    for (int trial = 0; trial < 300; trial++) {
        mr_scope *scope = mr_scope_begin(test->mr);
        mr_dataset *fused = mr_dataset_arrays(test->mr, .x = {NULL, MR_UINT8, MR_SHAPE(3, 9, 7, 3), bytes});
        mr_dataset *stepwise = fused = mr_dataset_cast(fused, dtypes[trial % 3]);
        for (int stage = 0; stage < 5; stage++) {
            uint64_t choice = random_bits(&draws);
            fused = chosen_stage(fused, choice);
            stepwise =
                mr_dataset_rename(chosen_stage(stepwise, choice), "x", "x"); /* which needs the values */
        }
        const mr_element *expected = mr_dataset_peek(mr_dataset_batch(stepwise, 3));
        const mr_element *got = mr_dataset_peek(mr_dataset_batch(fused, 3));
        assert_close(floats_of(test, got, "x"), floats_of(test, expected, "x"),
                     (size_t)mr_shape_size(mr_element_at(expected, 0)->shape), 1e-5);
        mr_scope_end(scope);
    }
}

static void normalizing_matches_keras_applications(void **state)
{
    fixture *test = *state;
    static const struct {
        const char *name;
        float expected[3];
    } cases[] = {
        {"tf", {-0.92156863F, 0.56862748F, -0.29411763F}},
        {"caffe", {-13.939003F, 83.221001F, -113.68F}},
        {"torch", {-1.9466565F, 1.4656863F, -0.23581691F}},
    };
    const uint8_t pixel[] = {10, 200, 90};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mr_dataset *image = one_image(test, MR_UINT8, MR_SHAPE(1, 1, 3), pixel);
        assert_close(first_floats(test, mr_dataset_normalize(image, .convention = cases[i].name)),
                     cases[i].expected, 3, 1e-6);
        assert_close(
            first_floats(test, mr_dataset_normalize(mr_dataset_batch(image, 2), .convention = cases[i].name)),
            cases[i].expected, 3, 1e-6);
    }
    mr_dataset *features = one_image(test, MR_UINT8, MR_SHAPE(3), pixel);
    assert_yields(test, mr_dataset_normalize(features, MR_NUMBERS(2, 0, 100), MR_NUMBERS(4, 8, 1)),
                  "[2 25 -10]");
    assert_refused(test, mr_dataset_normalize(features, MR_NUMBERS(2, 0)), "last axis", "2 values");
    assert_refused(test, mr_dataset_normalize(features, MR_NUMBERS(2, 0), MR_NUMBERS(1, 2, 3)),
                   "equally many");
    assert_refused(test, mr_dataset_normalize(features, .deviation = MR_NUMBERS(0)), "positive");
}

static void flips_and_crops_reach_every_outcome(void **state)
{
    fixture *test = *state;
    mr_dataset *image = one_image(test, MR_UINT8, MR_SHAPE(2, 3), (uint8_t[]){1, 2, 3, 4, 5, 6});
    mr_dataset *many = mr_dataset_repeat(image, 40);
    const char *flipped = dataset_text(test, mr_dataset_random_flip(many), "x");
    assert_contains(flipped, "[1 2 3 4 5 6]", "[3 2 1 6 5 4]");
    assert_null(strstr(flipped, "[4"));
    assert_contains(dataset_text(test, mr_dataset_random_flip(many, true, .vertical = true), "x"),
                    "[4 5 6 1 2 3]", "[6 5 4 3 2 1]");
    assert_contains(dataset_text(test, mr_dataset_random_crop(many, 1, 2), "x"), "[1 2]", "[2 3]", "[4 5]",
                    "[5 6]");
    assert_yields(test, mr_dataset_crop(image, 2, 1), "[2 5]");
    assert_refused(test, mr_dataset_crop(image, 3, 1), "2x3", "too small");
    assert_refused(test, mr_dataset_resize(image, 0, 1), "0x1");
}

enum {
    SIDE = 21
};

/* Each pixel holds its own row and column, so a value tells where it was read. So does the mask's. */
static mr_dataset *coordinates(fixture *test)
{
    uint8_t *pixels = arena_allocate(&test->memory, SIDE * SIDE, 2);
    for (int i = 0; i < 2 * SIDE * SIDE; i++)
        pixels[i] = (uint8_t)(i % 2 ? i / 2 % SIDE : i / 2 / SIDE);
    mr_array both = {NULL, MR_UINT8, MR_SHAPE(1, SIDE, SIDE, 2), pixels};
    return mr_dataset_repeat(mr_dataset_arrays(test->mr, both, .y = both), 30);
}

static void a_mask_gets_its_images_geometry_without_blending(void **state)
{
    fixture *test = *state;
    mr_dataset *data = coordinates(test);
    mr_dataset *stages[] = {
        mr_dataset_resize(data, 9, 30, .fit = MR_FIT_PAD, .mask = "y"),
        mr_dataset_random_crop(data, 5, 6, .mask = "y"),
        mr_dataset_random_flip(data, true, true, .mask = "y"),
        mr_dataset_random_resized_crop(data, 8, 12, .mask = "y"),
        mr_dataset_random_warp(data, .rotation = 90, .shear = 20, .shift = 0.3, .zoom = 0.3, .mask = "y"),
    };
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        mr_iterator *iterator = mr_iterator_new(stages[i]);
        for (const mr_element *element; (element = mr_iterator_next(iterator));) {
            const mr_array *mask = mr_element_find(element, "y");
            const float *image = floats_of(test, element, "x");
            assert_int_equal(mask->dtype, MR_UINT8);
            assert_true(shape_equal(mask->shape, mr_element_find(element, "x")->shape));
            for (int64_t place = 0; place < mr_shape_size(mask->shape); place++)
                assert_true(fabsf(image[place] - (float)((const uint8_t *)mask->data)[place]) <= 0.501F);
        }
    }
}

static void a_rotation_turns_about_the_centre_within_its_limit(void **state)
{
    fixture *test = *state;
    mr_iterator *iterator = mr_iterator_new(mr_dataset_random_warp(coordinates(test), .rotation = 30));
    double least = 0;
    double most = 0;
    for (const mr_element *element; (element = mr_iterator_next(iterator));) {
        const float *centre = floats_of(test, element, "x") + SIDE * SIDE - 1;
        assert_close(centre, ((float[]){10, 10}), 2, 1e-5);
        assert_float_equal(hypotf(centre[10] - 10, centre[11] - 10), 5, 1e-4);
        double degrees = atan2f(centre[10] - 10, centre[11] - 10) * 180 / M_PI;
        least = fmin(least, degrees);
        most = fmax(most, degrees);
    }
    assert_true(least >= -30.01 && least < -15 && most > 15 && most <= 30.01);
    mr_dataset *plain = one_image(test, MR_UINT8, MR_SHAPE(1, 2), (uint8_t[]){7, 7});
    assert_yields(test, mr_dataset_random_warp(plain, .shift = 1), "[7 7]");
    assert_contains(
        dataset_text(test, mr_dataset_random_warp(mr_dataset_repeat(plain, 9), .shift = 1, .fill = MR_SET(9)),
                     "x"),
        "8.");
}

static void each_colour_change_keeps_what_its_definition_keeps(void **state)
{
    fixture *test = *state;
    const float before[] = {150, 100, 90, 110, 120, 130};
    mr_dataset *image = one_image(test, MR_FLOAT32, MR_SHAPE(1, 2, 3), before);
    const float *after = first_floats(test, mr_dataset_random_color(image, .brightness = 0.2));
    assert_true(after[0] != before[0] && fabsf(after[0] - before[0]) <= 51);
    assert_float_equal(after[5] - before[5], after[0] - before[0], 1e-4);
    after = first_floats(test, mr_dataset_random_color(image, .contrast = 0.5));
    assert_float_equal(after[0] + after[3], 260, 1e-3);
    assert_float_equal((after[0] - after[3]) / 40, (after[5] - after[2]) / 40, 1e-4);
    after = first_floats(test, mr_dataset_random_color(image, .saturation = 0.5));
    assert_true(after[0] == 150 && after[2] != 90);
    assert_float_equal((150 - after[1]) / (150 - after[2]), 50.0 / 60, 1e-4);
    mr_iterator *iterator = mr_iterator_new(mr_dataset_random_color(image, .hue = 0.5), .epochs = 30);
    int leaders = 0;
    for (const mr_element *element; (element = mr_iterator_next(iterator));) {
        after = floats_of(test, element, "x");
        assert_float_equal(fmaxf(after[0], fmaxf(after[1], after[2])), 150, 1e-3);
        assert_float_equal(fminf(after[0], fminf(after[1], after[2])), 90, 1e-3);
        leaders |= (after[0] == 150) | (after[1] == 150) << 1 | (after[2] == 150) << 2;
    }
    assert_int_equal(leaders, 7);
}

static mr_dataset *decode_bytes(fixture *test, const char *bytes, size_t size)
{
    return mr_dataset_decode_image(mr_dataset_strings(test->mr, &bytes, 1, .sizes = &size));
}

/* Noise, with colours as strong as can be. Free the result with free. */
static uint8_t *encode_jpeg(random_stream *draws, mr_shape shape, uint8_t *row, unsigned long *size)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    uint8_t *bytes = NULL;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, size);
    jpeg.image_height = (JDIMENSION)shape.dims[0];
    jpeg.image_width = (JDIMENSION)shape.dims[1];
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_YCbCr;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 95, TRUE);
    if (random_below(draws, 4) == 0)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    for (int64_t y = 0; y < shape.dims[0]; y++) {
        for (int64_t i = 0; (y % 4 == 0 || y % 16 == 15) && i < 3 * shape.dims[1]; i++)
            row[i] = i % 24 < 12 ? (uint8_t)random_bits(draws) : row[i - 3];
        jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return bytes;
}

static void a_jpeg_of_any_size_has_the_pixels_that_the_library_gives_by_itself(void **state)
{
    fixture *test = *state;
    if (!processor_offers(PROCESSOR_AVX512_VBMI)) {
        print_message("without AVX-512 VBMI the library itself converts the planes\n");
        skip();
    }
    random_stream draws = {.key = 4};
    for (int64_t width = 1; width <= 200; width++) {
        mr_shape shape = MR_SHAPE(1 + (int64_t)random_below(&draws, 66), width, 3);
        uint8_t expected[200 * 3];
        unsigned long size;
        uint8_t *bytes = encode_jpeg(&draws, shape, expected, &size);
        mr_scope *scope = mr_scope_begin(test->mr);
        const uint8_t *got = mr_element_at(mr_dataset_peek(decode_bytes(test, (char *)bytes, size)), 0)->data;
        struct jpeg_error_mgr errors;
        struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors)};
        jpeg_create_decompress(&jpeg);
        jpeg_mem_src(&jpeg, bytes, size);
        jpeg_read_header(&jpeg, TRUE);
        jpeg_start_decompress(&jpeg);
        for (int64_t y = 0; y < shape.dims[0]; y++) {
            jpeg_read_scanlines(&jpeg, &(JSAMPROW){expected}, 1);
            assert_memory_equal(got + 3 * y * width, expected, 3 * (size_t)width);
        }
        jpeg_destroy_decompress(&jpeg);
        mr_scope_end(scope);
        free(bytes);
    }
}

static void decoded_and_resized_pixels_are_the_same_with_every_instruction_set(void **state)
{
    fixture *test = *state;
    random_stream draws = {.key = 5};
    for (int64_t width = 7; width <= 200; width += 31) {
        uint8_t row[200 * 3];
        unsigned long size;
        uint8_t *bytes = encode_jpeg(&draws, MR_SHAPE(35, width, 3), row, &size);
        mr_scope *scope = mr_scope_begin(test->mr);
        mr_dataset *image = decode_bytes(test, (char *)bytes, size);
        assert_same_under_each_cap(test, image);
        assert_same_under_each_cap(
            test, mr_dataset_normalize(mr_dataset_resize(image, 24, 37), .convention = "torch"));
        assert_same_under_each_cap(test, mr_dataset_resize(image, 40, 21, MR_INTERPOLATE_BICUBIC));
        mr_scope_end(scope);
        free(bytes);
    }
}

static void an_image_that_is_cut_anywhere_is_reported_and_a_changed_one_does_no_harm(void **state)
{
    fixture *test = *state;
    static const char *const samples[] = {"bmp/images/bottom-up/4.bmp",
                                          "jpeg-encodings/images/baseline/411.jpg",
                                          "refuse-cut-png/images/a/q1.png", "gif/images/a/interlaced.gif"};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        size_t size;
        const char *path =
            source_path(test, arena_format(&test->memory, "tests/cli/data_cases/%s", samples[i]));
        char *bytes = file_read(&test->error, path, 1 << 20, &size);
        assert_non_null(bytes);
        for (size_t cut = 1; cut < size - 8; cut += 1 + cut / 30) {
            mr_scope *scope = mr_scope_begin(test->mr);
            assert_refused(test, decode_bytes(test, bytes, cut), "truncated");
            bytes[cut] ^= 2;
            mr_dataset_peek(decode_bytes(test, bytes, size));
            mr_error_clear(test->mr);
            bytes[cut] ^= 2;
            mr_scope_end(scope);
        }
        memory_free(bytes);
    }
}

static void a_preview_shows_the_images_with_their_values_stretched(void **state)
{
    fixture *test = *state;
    mr_dataset *image =
        mr_dataset_rescale(one_image(test, MR_UINT8, MR_SHAPE(1, 2), (uint8_t[]){10, 20}), -0.1);
    const char *path = scratch_path(test, "sheet.png");
    assert_int_equal(mr_dataset_preview(mr_dataset_batch(image, 2), path), MR_OK);
    mr_dataset *sheet = mr_dataset_decode_image(mr_dataset_open(test->mr, path), .channels = 1);
    assert_yields(test, mr_dataset_crop(sheet, 1, 2), "[255 0]");
    mr_dataset_preview(numbers(test, test->mr, 0, 1), path);
    assert_error(test->mr, "images");
}

static void a_preview_replaces_only_a_png_and_never_becomes_an_example(void **state)
{
    fixture *test = *state;
    const char *photo = scratch_image(test, "photos/cat/1.png", 2, 2, 7);
    scratch_image(test, "flat/1.png", 2, 2, 7);
    mr_dataset *photos =
        mr_dataset_decode_image(mr_dataset_image_folder(test->mr, scratch_path(test, "photos")));
    mr_dataset *flat =
        mr_dataset_decode_image(mr_dataset_image_folder(test->mr, scratch_path(test, "flat/")));
    mr_dataset_preview(photos, photo);
    assert_error(test->mr, "1.png", "replace the input");
    mr_dataset_preview(photos, scratch_text(test, "model.png", "no image"));
    assert_error(test->mr, "model.png", "no PNG");
    mr_dataset_preview(photos, scratch_path(test, "flat/../photos/cat/sheet.png"));
    assert_error(test->mr, "sheet.png", "become an example");
    mr_dataset_preview(flat, scratch_path(test, "flat/sheet.png"));
    assert_error(test->mr, "sheet.png", "become an example");
    assert_yields(test, mr_dataset_crop(photos, 1, 1), "[7 7 7]");
    for (int i = 0; i < 2; i++)
        assert_int_equal(mr_dataset_preview(photos, scratch_path(test, "sheet.png")), MR_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(resizing_follows_the_formula_on_awkward_shapes),
        TEST(resizing_bytes_gives_the_same_bits_as_resizing_floats),
        TEST(a_batch_too_large_for_the_caches_holds_its_images),
        TEST(fused_stages_give_what_they_give_one_by_one),
        TEST(normalizing_matches_keras_applications),
        TEST(flips_and_crops_reach_every_outcome),
        TEST(a_mask_gets_its_images_geometry_without_blending),
        TEST(a_rotation_turns_about_the_centre_within_its_limit),
        TEST(each_colour_change_keeps_what_its_definition_keeps),
        TEST(a_jpeg_of_any_size_has_the_pixels_that_the_library_gives_by_itself),
        TEST(decoded_and_resized_pixels_are_the_same_with_every_instruction_set),
        TEST(an_image_that_is_cut_anywhere_is_reported_and_a_changed_one_does_no_harm),
        TEST(a_preview_shows_the_images_with_their_values_stretched),
        TEST(a_preview_replaces_only_a_png_and_never_becomes_an_example),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
