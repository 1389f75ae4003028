/* Folders of images and masks: how they pair, what their values mean, their scores, and predicted masks. */
#include "tests/data/samples.h"

#include "core/base/random.h"
#include "core/storage/file.h"

#include <math.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h> /* needs stdio.h first */

#define ROW(...) (const uint8_t[]){__VA_ARGS__}, 1, (int)sizeof((const uint8_t[]){__VA_ARGS__})

static const char *write_png(fixture *test, const char *name, const uint8_t *values, int height, int width)
{
    const char *path = scratch_file(test, name, "", 0);
    png_image header = {.version = PNG_IMAGE_VERSION, .width = (uint32_t)width, .height = (uint32_t)height};
    assert_true(png_image_write_to_file(&header, path, 0, values, 0, NULL));
    return path;
}

/* The mask serves as its own image. */
static void write_pair(fixture *test, const char *name, const uint8_t *values, int height, int width)
{
    write_png(test, arena_format(&test->memory, "images/%s", name), values, height, width);
    write_png(test, arena_format(&test->memory, "masks/%s", name), values, height, width);
}

static void write_one_row(fixture *test, const char *name, int type, int depth, int width, const uint8_t *row)
{
    static const png_color palette[] = {{9, 9, 200}, {128, 0, 0}, {0, 128, 0}};
    FILE *file = fopen(scratch_file(test, name, "", 0), "wb");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, (uint32_t)width, 1, depth, type, PNG_INTERLACE_NONE, 0, 0);
    if (type == PNG_COLOR_TYPE_PALETTE)
        png_set_PLTE(png, info, palette, COUNT_OF(palette));
    png_write_info(png, info);
    png_write_row(png, row);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    fclose(file);
}

#define open_masks(test, ...) \
    mr_dataset_masks((test)->mr, scratch_path((test), "images"), scratch_path((test), "masks"), __VA_ARGS__)

static void start_again(fixture *test)
{
    remove_folder(scratch_path(test, "images"));
    remove_folder(scratch_path(test, "masks"));
}

static void write_with_palette(fixture *test, const char *name, const uint8_t *colors, const uint8_t *row)
{
    write_png(test, arena_format(&test->memory, "images/%s", name), row, 1, 2);
    const char *path = scratch_file(test, arena_format(&test->memory, "masks/%s", name), "", 0);
    png_image header = {.version = PNG_IMAGE_VERSION,
                        .width = 2,
                        .height = 1,
                        .format = PNG_FORMAT_RGB_COLORMAP,
                        .colormap_entries = 2};
    assert_true(png_image_write_to_file(&header, path, 0, row, 0, colors));
}

static void black_and_white_is_the_same_in_any_folder(void **state)
{
    fixture *test = *state;
    static const uint8_t ways[][2] = {{0, 1}, {0, 255}};
    for (int trained = 0; trained < 2; trained++) {
        write_pair(test, "1.png", ways[trained], 1, 2);
        const char *steps = mr_dataset_preprocessing(open_masks(test, NULL));
        write_pair(test, "1.png", ways[!trained], 1, 2);
        assert_labels(test, open_masks(test, steps), "[0 1]");
        write_with_palette(test, "1.png", (const uint8_t[]){255, 255, 255, 0, 0, 0}, (const uint8_t[]){1, 0});
        assert_labels(test, open_masks(test, steps), "[0 1]");
    }
}

static void palettes_that_differ_are_refused(void **state)
{
    fixture *test = *state;
    write_with_palette(test, "1.png", (const uint8_t[]){0, 0, 0, 100, 100, 100}, (const uint8_t[]){0, 1});
    write_with_palette(test, "2.png", (const uint8_t[]){0, 0, 0, 200, 200, 200}, (const uint8_t[]){0, 1});
    assert_refused(test, open_masks(test, NULL), "palettes differ", "index 1");
}

/* An image and a mask hold their place in their list. */
static mr_dataset *open_named(fixture *test, const char *const *images, const char *const *masks)
{
    start_again(test);
    for (uint8_t i = 0; images[i]; i++)
        write_png(test, arena_format(&test->memory, "images/%s", images[i]), ROW(i));
    for (uint8_t i = 0; masks[i]; i++)
        write_png(test, arena_format(&test->memory, "masks/%s", masks[i]), ROW(i));
    return mr_dataset_decode_image(open_masks(test, NULL), 1);
}

static void files_pair_by_name_in_any_usual_spelling(void **state)
{
    fixture *test = *state;
    const char *const *const spellings[][2] = {
        {MR_NAMES("1.jpg", "2.jpg", "10.jpg"), MR_NAMES("1_mask.png", "2_mask.png", "10_mask.png")},
        {MR_NAMES("1.jpg", "2.jpg", "10.jpg"), MR_NAMES("001.png", "002.png", "010.png")},
        {MR_NAMES("01.jpg", "1.jpg"), MR_NAMES("01.png", "1.png")},
        {MR_NAMES("im9.jpg", "im10.jpg"), MR_NAMES("9_manual1.png", "10_manual1.png")},
        {MR_NAMES("a/1_rgb.png", "b/1_rgb.png", "b/2_rgb.png"),
         MR_NAMES("a/1_id.png", "b/1_id.png", "b/2_id.png")},
        {MR_NAMES("x/cat.jpg", "bat.jpg"), MR_NAMES("cat.png", "bat.png")},
        {MR_NAMES("only.jpg"), MR_NAMES("mask-only.png")},
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        mr_dataset *pairs = open_named(test, spellings[i][0], spellings[i][1]);
        assert_int_equal(mr_dataset_size(pairs), text_count(spellings[i][0]));
        assert_labels(test, pairs, dataset_text(test, pairs, "x"));
    }
}

static void a_missing_or_ambiguous_partner_is_refused_by_name(void **state)
{
    fixture *test = *state;
    assert_null(open_named(test, MR_NAMES("1.jpg", "2.jpg", "3.jpg"), MR_NAMES("1_mask.png", "3_mask.png")));
    assert_error(test->mr, "2.jpg: it has no mask");
    assert_null(open_named(test, MR_NAMES("1.jpg", "2.jpg"), MR_NAMES("2.png", "3.png")));
    assert_error(test->mr, "1.jpg: it has no mask");
    assert_null(open_named(test, MR_NAMES("7.jpg"), MR_NAMES("8.png")));
    assert_error(test->mr, "7.jpg: it has no mask");
    assert_null(open_named(test, MR_NAMES("1.jpg"), MR_NAMES("1.png", "2.png")));
    assert_error(test->mr, "2.png: this mask has no image");
    assert_null(open_named(test, MR_NAMES("1.jpg", "2.jpg"), MR_NAMES("1.gif", "1.png", "2.png")));
    assert_error(test->mr, "1.jpg", "1.gif or", "1.png");
    assert_null(open_named(test, MR_NAMES("1.jpg", "1.png"), MR_NAMES("1.png")));
    assert_error(test->mr, "may be the mask of", "1.jpg");
}

static void masks_may_lie_beside_or_below_their_images(void **state)
{
    fixture *test = *state;
    write_png(test, "images/1.png", ROW(9, 9));
    write_png(test, "images/masks/1.png", ROW(1, 0));
    write_png(test, "both/1.png", ROW(9, 9));
    write_png(test, "both/1_mask.png", ROW(0, 1));
    const char *both = scratch_path(test, "both");
    assert_labels(
        test, mr_dataset_masks(test->mr, scratch_path(test, "images"), scratch_path(test, "images/masks")),
        "[1 0]");
    assert_labels(test, mr_dataset_masks(test->mr, both, both), "[0 1]");
}

static void the_whole_folder_decides_what_values_mean(void **state)
{
    fixture *test = *state;
    static const struct {
        uint8_t first[2], second[2];
        int64_t model_classes;
        int count;
        const char *last_name, *classes, *weights;
    } cases[] = {
        {{0, 255}, {255, 255}, 0, 2, "255", "[0 1] [1 1]", "[1 1] [1 1]"},
        {{0, 255}, {0, 1}, 0, 2, "1", "[0 0] [0 1]", "[1 0] [1 1]"},
        {{1, 2}, {3, 1}, 0, 4, "3", "[1 2] [3 1]", "[1 1] [1 1]"},
        {{0, 128}, {255, 0}, 0, 2, "128", "[0 1] [0 0]", "[1 1] [0 1]"},
        {{200, 0}, {0, 100}, 0, 3, "200", "[2 0] [0 1]", "[1 1] [1 1]"},
        {{1, 2}, {3, 1}, 3, 3, "3", "[0 1] [2 0]", "[1 1] [1 1]"},
        {{0, 128}, {255, 0}, 3, 3, "255", "[0 1] [2 0]", "[1 1] [1 1]"},
        {{0, 100}, {255, 0}, 150, 150, "149", "[0 100] [0 0]", "[1 1] [0 1]"},
        {{0, 255}, {0, 0}, 21, 21, "20", "[0 0] [0 0]", "[1 0] [1 1]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_pair(test, "1.png", cases[i].first, 1, 2);
        write_pair(test, "2.png", cases[i].second, 1, 2);
        mr_dataset *data = open_masks(test, .classes = cases[i].model_classes);
        assert_int_equal(mr_dataset_class_count(data), cases[i].count);
        assert_string_equal(mr_dataset_class_names(data)[cases[i].count - 1], cases[i].last_name);
        assert_labels(test, data, cases[i].classes);
        assert_string_equal(dataset_text(test, data, "weights/counted_pixels"), cases[i].weights);
    }
    write_pair(test, "1.png", ROW(5, 7));
    assert_null(open_masks(test, .class_names = MR_NAMES("sky", "sea")));
    assert_error(test->mr, "0, 5, 7", "2 classes");
}

static void other_folders_mean_what_the_training_masks_meant(void **state)
{
    fixture *test = *state;
    write_pair(test, "1.png", ROW(0, 1, 2, 255));
    const char *trained = mr_dataset_preprocessing(open_masks(test, .class_names = MR_NAMES("a", "b", "c")));
    write_pair(test, "1.png", ROW(0, 255));
    mr_dataset *later = open_masks(test, trained);
    assert_string_equal(mr_dataset_class_names(later)[2], "c");
    assert_string_equal(dataset_text(test, later, "weights/counted_pixels"), "[1 0]");
    write_pair(test, "1.png", ROW(0, 3));
    assert_refused(test, mr_dataset_skip_bad(open_masks(test, trained)), "1.png", "the value 3", "0 to 2");
    assert_null(open_masks(test, "{\"version\":1,\"steps\":[{\"stage\":\"masks\",\"values\":[3,1]}]}"));
    assert_error(test->mr, "damaged");
}

static void each_kind_of_png_gives_its_classes_or_the_cause(void **state)
{
    fixture *test = *state;
    write_pair(test, "1.png", ROW(0, 255, 0));
    write_pair(test, "2.png", ROW(0, 0, 0));
    write_one_row(test, "masks/2.png", PNG_COLOR_TYPE_GRAY, 1, 3, (const uint8_t[]){0xa0});
    assert_labels(test, open_masks(test, NULL), "[0 1 0] [1 0 1]");
    write_one_row(test, "masks/1.png", PNG_COLOR_TYPE_PALETTE, 8, 3, (const uint8_t[]){2, 0, 1});
    assert_labels(test, open_masks(test, NULL), "[2 0 1] [1 0 1]");
    write_one_row(test, "masks/1.png", PNG_COLOR_TYPE_GRAY, 16, 3, (const uint8_t[]){3, 232, 0, 0, 0, 1});
    assert_labels(test, open_masks(test, NULL), "[2 0 1] [1 0 1]");
    write_one_row(test, "masks/1.png", PNG_COLOR_TYPE_RGB, 8, 3,
                  (const uint8_t[]){0, 0, 0, 128, 0, 0, 0, 0, 0});
    assert_refused(test, open_masks(test, NULL), "1.png", "has RGB colours", "one way");
    assert_labels(test, mr_dataset_skip_bad(open_masks(test, NULL)), "[1 0 1]");
    write_png(test, "masks/1.png", ROW(0, 255));
    assert_refused(test, mr_dataset_resize(mr_dataset_decode_image(open_masks(test, NULL)), 1, 2), "1.png",
                   "1x3x1", "1x2");
}

#define BYTES(literal) literal, sizeof(literal) - 1

/* Each has the pixels white, black and white. The TIFF files differ in whether 0 or 1 is white. */
#define TIFF_OF_BITS(photometric, bits) \
    "II*\0\x0a\0\0\0" bits "\0\5\0" \
    "\0\1\3\0\1\0\0\0\3\0\0\0\1\1\3\0\1\0\0\0\1\0\0\0\6\1\3\0\1\0\0\0" photometric "\0\0\0" \
    "\x11\1\4\0\1\0\0\0\x08\0\0\0\x17\1\4\0\1\0\0\0\1\0\0\0\0\0\0\0"
#define BMP_OF_BITS \
    "BM\x42\0\0\0\0\0\0\0\x3e\0\0\0\x28\0\0\0\3\0\0\0\1\0\0\0\1\0\1\0\0\0\0\0\4\0\0\0" \
    "\0\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\0\0\0\0\xff\xff\xff\0\xa0\0\0\0"
#define GIF_OF_FOUR_ENTRIES \
    "GIF87a\3\0\1\0\x81\0\0\0\0\0\xff\xff\xff\0\0\0\0\0\0,\0\0\0\0\3\0\1\0\0\2\2\x0c\x52\0;"

static void white_is_one_class_whether_it_has_one_bit_or_eight(void **state)
{
    fixture *test = *state;
    static const struct {
        const char *bytes;
        size_t size;
    } files[] = {{BYTES(TIFF_OF_BITS("\1", "\xa0"))},
                 {BYTES(TIFF_OF_BITS("\0", "\x40"))},
                 {BYTES(BMP_OF_BITS)},
                 {BYTES(GIF_OF_FOUR_ENTRIES)}};
    write_pair(test, "1.png", ROW(0, 255, 0));
    write_pair(test, "2.png", ROW(0, 0, 0));
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        scratch_file(test, "masks/2.png", files[i].bytes, files[i].size);
        assert_labels(test, open_masks(test, NULL), "[0 1 0] [1 0 1]");
    }
}

static void lossy_compression_is_noticed_in_any_container(void **state)
{
    fixture *test = *state;
    write_pair(test, "1.png", ROW(0));
    const char *const names[] = {"jpeg.tif", "lossy.webp", "lossy-alpha.webp"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t size;
        const char *path = arena_format(&test->memory, "tests/data/images/format_cases/%s", names[i]);
        char *bytes = file_read(&test->error, source_path(test, path), 1 << 20, &size);
        scratch_file(test, "masks/1.png", bytes, size);
        memory_free(bytes);
        assert_null(open_masks(test, NULL));
        assert_error(test->mr, "masks/1.png", "compression has changed");
    }
}

static void write_colors(fixture *test, const char *name, const uint8_t *colors, int height, int width)
{
    png_image header = {.version = PNG_IMAGE_VERSION,
                        .width = (uint32_t)width,
                        .height = (uint32_t)height,
                        .format = PNG_FORMAT_RGB};
    assert_true(png_image_write_to_file(&header, scratch_file(test, name, "", 0), 0, colors, 0, NULL));
}

/* The second mask is grey, and white is a colour like any other. */
static mr_dataset *open_three_colors(fixture *test)
{
    write_pair(test, "1.png", ROW(0, 0));
    write_pair(test, "2.png", ROW(0, 0));
    write_colors(test, "masks/1.png", (const uint8_t[]){128, 0, 7, 0, 0, 0}, 1, 2);
    write_colors(test, "masks/2.png", (const uint8_t[]){0, 0, 0, 255, 255, 255}, 1, 2);
    return open_masks(test, NULL);
}

static void each_color_is_a_class_and_stays_that_class(void **state)
{
    fixture *test = *state;
    mr_dataset *data = open_three_colors(test);
    assert_labels(test, data, "[1 0] [0 2]");
    assert_string_equal(dataset_text(test, data, "weights/counted_pixels"), "[1 1] [1 1]");
    assert_string_equal(mr_dataset_class_names(data)[1], "#800007");
    assert_null(open_masks(test, .classes = 4));
    assert_error(test->mr, "3 colours #000000, #800007, #ffffff", "4 classes");
    const char *trained = mr_dataset_preprocessing(data);
    write_colors(test, "masks/1.png", (const uint8_t[]){255, 255, 255, 0, 0, 0}, 1, 2);
    assert_labels(test, open_masks(test, trained), "[2 0] [0 2]");
    write_colors(test, "masks/1.png", (const uint8_t[]){0, 9, 0, 0, 0, 0}, 1, 2);
    assert_refused(test, open_masks(test, trained), "1.png", "#000900");
    write_png(test, "masks/1.png", ROW(0, 1));
    assert_refused(test, open_masks(test, trained), "1.png", "has numbers");
}

enum {
    SIDE = 32
};

static void write_jpeg(fixture *test, const char *name, uint8_t *values)
{
    struct jpeg_compress_struct encoder;
    struct jpeg_error_mgr errors;
    FILE *file = fopen(scratch_file(test, name, "", 0), "wb");
    encoder.err = jpeg_std_error(&errors);
    jpeg_create_compress(&encoder);
    jpeg_stdio_dest(&encoder, file);
    encoder.image_width = encoder.image_height = SIDE;
    encoder.input_components = 1;
    encoder.in_color_space = JCS_GRAYSCALE;
    jpeg_set_defaults(&encoder);
    jpeg_start_compress(&encoder, TRUE);
    for (size_t y = 0; y < SIDE; y++)
        jpeg_write_scanlines(&encoder, &(JSAMPROW){values + y * SIDE}, 1);
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);
    fclose(file);
}

/* Class 1 lies from column 13 on. */
static void assert_halved(mr_dataset *data)
{
    assert_int_equal(mr_dataset_class_count(data), 2);
    const uint8_t *classes = mr_element_find(mr_dataset_peek(data), "y")->data;
    for (int i = 0; i < SIDE * SIDE; i++)
        assert_int_equal(classes[i], i % SIDE >= 13);
}

static void blurred_masks_are_rounded_if_black_and_white_and_else_refused(void **state)
{
    fixture *test = *state;
    uint8_t values[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        values[i] = (uint8_t)fmin(fmax((i % SIDE - 12.5) * 60 + 127.5, 0), 255);
    write_pair(test, "1.png", values, SIDE, SIDE);
    assert_halved(open_masks(test, NULL));
    write_jpeg(test, "masks/1.png", values);
    assert_halved(open_masks(test, NULL));
    memset(values, 100, sizeof values / 3);
    write_pair(test, "1.png", values, SIDE, SIDE);
    assert_null(open_masks(test, NULL));
    assert_error(test->mr, "smoothed");
    for (int i = 0; i < SIDE * SIDE; i++)
        values[i] = (uint8_t)(i % SIDE / 11);
    write_jpeg(test, "masks/1.png", values);
    assert_null(open_masks(test, NULL));
    assert_error(test->mr, "JPEG");
}

static void colors_that_are_smoothed_or_too_many_are_refused(void **state)
{
    fixture *test = *state;
    uint8_t colors[SIDE * SIDE][3] = {{0}};
    write_pair(test, "1.png", *colors, SIDE, SIDE);
    for (int i = 0; i < SIDE * SIDE; i++)
        colors[i][0] = (uint8_t)fmin(fmax((i % SIDE - 12.5) * 60 + 127.5, 0), 255);
    write_colors(test, "masks/1.png", *colors, SIDE, SIDE);
    assert_null(open_masks(test, NULL));
    assert_error(test->mr, "smoothed");
    for (int i = 0; i < SIDE * SIDE; i++)
        memcpy(colors[i], (uint8_t[]){(uint8_t)i, i == 256}, 2);
    write_colors(test, "masks/1.png", *colors, SIDE, SIDE);
    assert_null(open_masks(test, NULL));
    assert_error(test->mr, "over 256 colours");
}

static void pixels_from_padding_and_fills_do_not_count(void **state)
{
    fixture *test = *state;
    write_pair(test, "1.png", ROW(1, 2, 1));
    mr_dataset *data = mr_dataset_decode_image(open_masks(test, NULL), 1);
    mr_dataset *padded = mr_dataset_resize(data, 3, 3, .fit = MR_FIT_PAD);
    assert_labels(test, padded, "[0 0 0 1 2 1 0 0 0]");
    assert_string_equal(dataset_text(test, padded, "weights/counted_pixels"), "[0 0 0 1 1 1 0 0 0]");
    mr_iterator *shifted =
        mr_iterator_new(mr_dataset_random_warp(padded, .shift = 0.9, .fill = MR_SET(0)), 20);
    for (const mr_element *example; (example = mr_iterator_next(shifted));) {
        const uint8_t *classes = mr_element_find(example, "y")->data;
        const bool *counts = mr_element_find(example, "weights/counted_pixels")->data;
        for (int i = 0; i < 9; i++)
            assert_int_equal(counts[i], classes[i] != 0);
    }
}

/* It gives a pixel of grey level 0, 1 or 2 that class: the score of c is 2cx - c^2. */
static mr_model *rounding_model(fixture *test)
{
    mr_context *mr = test->mr;
    mr_model *model =
        mr_sequential(mr_input(mr, MR_SHAPE(MR_UNKNOWN, MR_UNKNOWN, 1)), mr_dense(mr, 3, .name = "scores"));
    mr_model_set_weight(model,
                        (mr_array){"scores/kernel", MR_FLOAT32, MR_SHAPE(1, 3), (const float[]){0, 2, 4}});
    mr_model_set_weight(model,
                        (mr_array){"scores/bias", MR_FLOAT32, MR_SHAPE(3), (const float[]){0, -1, -4}});
    mr_model_compile(model, .loss = MR_SPARSE_CATEGORICAL_CROSSENTROPY, MR_NAMES("accuracy", "mean_iou"),
                     .from_logits = true);
    return model;
}

static void scores_count_only_the_pixels_that_are_not_ignored(void **state)
{
    fixture *test = *state;
    random_stream draws = {.key = 5};
    double both[3] = {0}, either[3] = {0}, right = 0, counted = 0;
    for (int file = 0; file < 5; file++) {
        uint8_t image[12], mask[12];
        for (int i = 0; i < 12; i++) {
            image[i] = (uint8_t)random_below(&draws, 3);
            mask[i] = (const uint8_t[]){0, 1, 2, 255, image[i]}[random_below(&draws, 5)];
            for (int c = 0; c < 3 && mask[i] != 255; c++) {
                both[c] += image[i] == c && mask[i] == c;
                either[c] += image[i] == c || mask[i] == c;
            }
            right += image[i] == mask[i];
            counted += mask[i] != 255;
        }
        write_png(test, arena_format(&test->memory, "images/%d.png", file), image, 3, 4);
        write_png(test, arena_format(&test->memory, "masks/%d.png", file), mask, 3, 4);
    }
    float expected[] = {(float)(right / counted),
                        (float)(both[0] / either[0] + both[1] / either[1] + both[2] / either[2]) / 3};
    mr_dataset *data = mr_dataset_batch(mr_dataset_decode_image(open_masks(test, NULL), 1), 2);
    const char *const files[] = {scratch_path(test, "model.keras"), scratch_path(test, "model.h5")};
    mr_iterator_write(mr_iterator_new(data), scratch_path(test, "data.h5"));
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        mr_model_save(rounding_model(test), files[i]);
        const mr_scores *scores =
            mr_evaluate(mr_estimator_new(mr_model_load(test->mr, files[i])), .dataset = data);
        float got[] = {(float)mr_score(scores, "accuracy"), (float)mr_score(scores, "mean_iou")};
        assert_close(got, expected, 2, 1e-6);
        data = mr_dataset_batch(mr_dataset_open(test->mr, scratch_path(test, "data.h5")), 3);
    }
}

static void a_weight_for_each_pixel_leaves_unweighted_metrics_alone(void **state)
{
    fixture *test = *state;
    mr_shape row = MR_SHAPE(1, 1, 4);
    const mr_array weights = {"weight", MR_BOOL, row, (bool[]){true, true, true, false}};
    mr_dataset *data =
        mr_dataset_arrays(test->mr, {NULL, MR_FLOAT32, MR_SHAPE(1, 1, 4, 1), (float[]){0, 1, 2, 2}},
                          {NULL, MR_UINT8, row, (uint8_t[]){0, 1, 2, 0}}, &weights, 1);
    const mr_scores *scores =
        mr_evaluate(mr_estimator_new(rounding_model(test)), .dataset = mr_dataset_batch(data, 1));
    assert_close((float[]){(float)mr_score(scores, "accuracy")}, (float[]){0.75F}, 1, 1e-6);
}

static void a_single_score_divides_where_its_loss_says(void **state)
{
    fixture *test = *state;
    mr_context *mr = test->mr;
    mr_dataset *data =
        mr_dataset_arrays(mr, {NULL, MR_FLOAT32, MR_SHAPE(1, 4, 1), (const float[]){0, 0.25F, 0.5F, 0.75F}},
                          {NULL, MR_UINT8, MR_SHAPE(1, 4), (const uint8_t[]){0, 1, 1, 1}});
    const float expected[] = {(1.0F / 2 + 2.0F / 3) / 2, 3.0F / 4 / 2};
    for (int from_logits = 0; from_logits < 2; from_logits++) {
        mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(4, 1)), mr_rescaling(mr, 1));
        mr_model_compile(model, .loss = MR_BINARY_CROSSENTROPY, MR_NAMES("mean_iou"),
                         .from_logits = from_logits);
        mr_model_save(model, scratch_path(test, "model.keras"));
        mr_model *const models[] = {model, mr_model_load(mr, scratch_path(test, "model.keras"))};
        for (size_t i = 0; i < COUNT_OF(models); i++) {
            const mr_scores *scores =
                mr_evaluate(mr_estimator_new(models[i]), .dataset = mr_dataset_batch(data, 1));
            assert_close(&(float){(float)mr_score(scores, "mean_iou")}, &expected[from_logits], 1, 1e-6);
        }
    }
}

static mr_dataset *grey_images(fixture *test, const char *folder)
{
    return mr_dataset_decode_image(mr_dataset_image_folder(test->mr, scratch_path(test, folder)), 1);
}

static mr_status predict_masks(fixture *test, mr_model *model, mr_dataset *images, const char *folder)
{
    return mr_predictions_write(mr_predict(mr_estimator_new(model), .dataset = mr_dataset_batch(images, 1)),
                                scratch_path(test, folder));
}

static void a_predicted_mask_fits_its_image_and_has_the_training_values(void **state)
{
    fixture *test = *state;
    write_pair(test, "1.png", ROW(0, 100, 200));
    mr_model *model = rounding_model(test);
    mr_model_set_preprocessing(model, mr_dataset_preprocessing(open_masks(test, NULL)));
    write_png(test, "new/a.b.jpg", (const uint8_t[]){0, 0, 1, 1, 2, 2, 0, 0, 1, 1, 2, 2}, 2, 6);
    mr_dataset *images = grey_images(test, "new");
    const char *whole = "[0 0 100 100 200 200 0 0 100 100 200 200]";
    const char *middle = "[255 255 100 100 255 255 255 255 100 100 255 255]";
    const struct {
        mr_dataset *images;
        const char *mask;
    } cases[] = {
        {mr_dataset_resize(images, 1, 3), whole},
        {mr_dataset_resize(images, 12, 12, MR_INTERPOLATE_NEAREST, MR_FIT_PAD), whole},
        {mr_dataset_resize(images, 4, 4, .fit = MR_FIT_CROP), middle},
        {mr_dataset_crop(mr_dataset_resize(images, 4, 12, MR_INTERPOLATE_NEAREST), 4, 4), middle},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(predict_masks(test, model, cases[i].images, "out/"), MR_OK);
        assert_yields(test, grey_images(test, "out"), cases[i].mask);
    }
    assert_true(file_exists(scratch_path(test, "out/a.b.png")));
    assert_contains(text_string(&test->log), "only the middle");
    predict_masks(test, model, mr_dataset_random_flip(images), "out/");
    assert_error(test->mr, "at random");
}

static void a_predicted_mask_is_stored_as_the_training_masks_were(void **state)
{
    fixture *test = *state;
    write_png(test, "new/1.png", ROW(1, 2, 0));
    mr_model *model = rounding_model(test);
    mr_model_set_preprocessing(model, mr_dataset_preprocessing(open_three_colors(test)));
    assert_int_equal(predict_masks(test, model, grey_images(test, "new"), "out/"), MR_OK);
    mr_dataset *predicted = mr_dataset_image_folder(test->mr, scratch_path(test, "out"));
    assert_yields(test, mr_dataset_decode_image(predicted), "[128 0 7 255 255 255 0 0 0]");
    start_again(test);
    write_pair(test, "1.png", ROW(0, 0, 0));
    write_one_row(test, "masks/1.png", PNG_COLOR_TYPE_GRAY, 16, 3, (const uint8_t[]){3, 232, 0, 0, 0, 1});
    mr_model_set_preprocessing(model, mr_dataset_preprocessing(open_masks(test, NULL)));
    assert_int_equal(predict_masks(test, model, grey_images(test, "new"), "out/"), MR_OK);
    assert_labels(test, mr_dataset_rename(grey_images(test, "out"), "x", "y"), "[1 1000 0]");
}

static void a_predicted_mask_replaces_no_image_or_true_mask(void **state)
{
    fixture *test = *state;
    write_pair(test, "1.png", ROW(2, 0, 1));
    mr_model *model = rounding_model(test);
    const char *const refusals[][2] = {{"images", "replace the input"},
                                       {"images/new/", "become an example"},
                                       {"masks", "no earlier prediction"}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        predict_masks(test, model, grey_images(test, "images"), refusals[i][0]);
        assert_error(test->mr, refusals[i][1]);
    }
    assert_false(file_exists(scratch_path(test, "images/new")));
    write_png(test, "images/1.jpg", ROW(0));
    predict_masks(test, model, grey_images(test, "images"), "out/");
    assert_error(test->mr, "both", "1.jpg");
    mr_model_compile(model, .loss = "mse");
    predict_masks(test, model, grey_images(test, "images"), "out/");
    assert_error(test->mr, "no class for each pixel");
}

static void a_preview_shows_each_mask_beside_its_image(void **state)
{
    fixture *test = *state;
    write_pair(test, "1.png", ROW(1, 255, 2));
    mr_dataset *data = mr_dataset_decode_image(open_masks(test, NULL));
    mr_dataset_preview(data, scratch_path(test, "masks/sheet.png"));
    assert_error(test->mr, "become an example");
    const char *path = scratch_path(test, "sheet.png");
    mr_dataset_preview(mr_dataset_batch(data, 2), path);
    const mr_array *sheet = mr_element_find(
        mr_dataset_peek(mr_dataset_decode_image(mr_dataset_image_files(test->mr, &path, 1))), "x");
    int64_t width = sheet->shape.dims[1];
    const uint8_t colors[][3] = {{128, 0, 0}, {255, 255, 255}, {0, 128, 0}};
    for (int64_t i = 0; i < 3; i++)
        assert_memory_equal((const uint8_t *)sheet->data + 3 * (10 * width + width * (7 + 2 * i) / 12),
                            colors[i], 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(black_and_white_is_the_same_in_any_folder),
        TEST(palettes_that_differ_are_refused),
        TEST(files_pair_by_name_in_any_usual_spelling),
        TEST(a_missing_or_ambiguous_partner_is_refused_by_name),
        TEST(masks_may_lie_beside_or_below_their_images),
        TEST(the_whole_folder_decides_what_values_mean),
        TEST(other_folders_mean_what_the_training_masks_meant),
        TEST(each_kind_of_png_gives_its_classes_or_the_cause),
        TEST(white_is_one_class_whether_it_has_one_bit_or_eight),
        TEST(lossy_compression_is_noticed_in_any_container),
        TEST(each_color_is_a_class_and_stays_that_class),
        TEST(blurred_masks_are_rounded_if_black_and_white_and_else_refused),
        TEST(colors_that_are_smoothed_or_too_many_are_refused),
        TEST(pixels_from_padding_and_fills_do_not_count),
        TEST(scores_count_only_the_pixels_that_are_not_ignored),
        TEST(a_weight_for_each_pixel_leaves_unweighted_metrics_alone),
        TEST(a_single_score_divides_where_its_loss_says),
        TEST(a_predicted_mask_fits_its_image_and_has_the_training_values),
        TEST(a_predicted_mask_is_stored_as_the_training_masks_were),
        TEST(a_predicted_mask_replaces_no_image_or_true_mask),
        TEST(a_preview_shows_each_mask_beside_its_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
