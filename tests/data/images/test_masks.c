/* A mask keeps its class numbers, stays with its own image, and moves as that image does. */
#include "tests/data/samples.h"

#include "core/base/array.h"

#include <gif_lib.h>
#include <png.h>
#include <stdio.h>
#include <string.h>

static const png_color colors[] = {{0, 0, 0}, {128, 0, 0}, {0, 128, 0}, {128, 128, 0}};

typedef struct png_sample {
    int type, depth;
    uint8_t row[24]; /* four pixels, as the file stores them */
    const char *numbers;
    const png_color *palette;
    bool has_transparency, is_turned;
} png_sample;

static const png_sample indexed = {PNG_COLOR_TYPE_PALETTE, 8, {0, 3, 1, 2}, "[0 3 1 2]", .palette = colors};
static const png_sample deep = {
    PNG_COLOR_TYPE_GRAY, 16, {0, 0, 0, 3, 1, 44, 255, 255}, .numbers = "[0 3 300 65535]"};
static const png_sample binary = {PNG_COLOR_TYPE_GRAY, 1, {0x50}, .numbers = "[0 1 0 1]"};
static const png_sample colored = {PNG_COLOR_TYPE_RGB, 8, .row = {0, 0, 0, 255, 0, 0}};

static mr_dataset *open_file(fixture *test, const char *path)
{
    return mr_dataset_image_files(test->mr, &path, 1);
}

static mr_dataset *open_png(fixture *test, const png_sample *sample)
{
    uint8_t half_turn[] = {'I', 'I', 42, 0, 8, 0, 0, 0, 1, 0, 0x12, 1, 3,
                           0,   1,   0,  0, 0, 3, 0, 0, 0, 0, 0,    0, 0};
    const char *path = scratch_path(test, "mask.png");
    FILE *file = fopen(path, "wb");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, 4, 1, sample->depth, sample->type, PNG_INTERLACE_NONE, 0, 0);
    if (sample->palette)
        png_set_PLTE(png, info, sample->palette, sample->depth == 1 ? 2 : 4);
    if (sample->has_transparency)
        png_set_tRNS(png, info, (png_byte[]){0}, 1, &(png_color_16){0});
    if (sample->is_turned)
        png_set_eXIf_1(png, info, sizeof half_turn, half_turn);
    png_write_info(png, info);
    png_write_row(png, sample->row);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    fclose(file);
    return open_file(test, path);
}

static mr_dataset *grey(mr_dataset *files)
{
    return mr_dataset_decode_image(files, .channels = 1);
}

static mr_dataset *as_label(mr_dataset *data)
{
    return mr_dataset_rename(data, "x", "y");
}

static void every_kind_of_png_mask_keeps_its_numbers(void **state)
{
    fixture *test = *state;
    static const png_color ramp[] = {{0, 0, 0}, {85, 85, 85}, {170, 170, 170}, {255, 255, 255}};
    static const png_color packed[] = {{255, 255, 255}, {0, 0, 0}, {7, 7, 7}, {19, 19, 19}};
    const png_sample samples[] = {
        indexed,
        deep,
        binary,
        {PNG_COLOR_TYPE_PALETTE, 1, {0x60}, "[0 1 1 0]", .palette = colors},
        {PNG_COLOR_TYPE_PALETTE, 2, {0x1b}, "[0 1 2 3]", colors, .has_transparency = true},
        {PNG_COLOR_TYPE_PALETTE, 4, {0x32, 0x10}, "[3 2 1 0]", .palette = ramp},
        {PNG_COLOR_TYPE_PALETTE, 2, {0x1b}, "[255 0 7 19]", .palette = packed},
        {PNG_COLOR_TYPE_GRAY, 2, {0x1b}, .numbers = "[0 1 2 3]"},
        {PNG_COLOR_TYPE_GRAY, 4, {0x09, 0xf1}, "[0 9 15 1]", .has_transparency = true},
        {PNG_COLOR_TYPE_GRAY, 16, {0, 1, 0, 2, 0, 3, 1, 0}, "[256 3 2 1]", .is_turned = true},
        {PNG_COLOR_TYPE_GRAY_ALPHA, 8, {1, 9, 2, 9, 3, 9, 4, 9}, .numbers = "[1 2 3 4]"},
        {PNG_COLOR_TYPE_RGB, 8, {1, 1, 1, 5, 5, 5}, .numbers = "[1 5 0 0]"},
        {PNG_COLOR_TYPE_RGB, 16, {1, 2, 1, 2, 1, 2}, .numbers = "[258 0 0 0]"},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        mr_dataset *file = open_png(test, &samples[i]);
        assert_labels(test, as_label(grey(file)), samples[i].numbers);
        assert_labels(test, mr_dataset_decode_image(as_label(file), 1, "y"), samples[i].numbers);
    }
    assert_refused(test, as_label(grey(open_png(test, &colored))), "mask.png", "colours");
}

static void gif_and_bmp_masks_keep_their_indices(void **state)
{
    fixture *test = *state;
    const char *path = scratch_path(test, "mask.gif");
    int error;
    GifFileType *gif = EGifOpenFileName(path, false, &error);
    ColorMapObject *palette = GifMakeMapObject(4, (const GifColorType *)colors);
    EGifPutScreenDesc(gif, 4, 1, 8, 0, palette);
    EGifPutImageDesc(gif, 0, 0, 4, 1, false, NULL);
    EGifPutLine(gif, (GifPixelType[]){2, 0, 3, 1}, 4);
    EGifCloseFile(gif, &error);
    GifFreeMapObject(palette);
    assert_labels(test, as_label(grey(open_file(test, path))), "[2 0 3 1]");
    /* Four pixels of 4 bits, with black, red and green. */
    const uint8_t bmp[70] = {'B',      'M',      [10] = 66,  [14] = 40,  [18] = 4,    [22] = 1,
                             [26] = 1, [28] = 4, [60] = 128, [63] = 128, [66] = 0x21, 0x02};
    path = scratch_file(test, "mask.bmp", bmp, sizeof bmp);
    assert_labels(test, as_label(grey(open_file(test, path))), "[2 1 0 2]");
}

static void inputs_and_labels_that_are_pictures_keep_their_colours(void **state)
{
    fixture *test = *state;
    mr_dataset *levels = grey(open_png(test, &indexed));
    mr_dataset *both = mr_dataset_zip(levels, as_label(levels));
    assert_labels(test, both, indexed.numbers);
    assert_yields(test, both, "[0 113 38 75]");
    assert_yields(test, mr_dataset_rename(as_label(levels), "y", "x"), "[0 113 38 75]");
    assert_labels(test, as_label(mr_dataset_decode_image(open_png(test, &indexed))),
                  "[0 0 0 128 128 0 128 0 0 0 128 0]");
    assert_yields(test, grey(open_png(test, &deep)), "[0 0 1 255]");
    assert_labels(test, as_label(mr_dataset_rescale(grey(open_png(test, &deep)), 0.5)),
                  "[0 1.5 150 32767.5]");
    assert_labels(test, as_label(mr_dataset_rescale(grey(open_png(test, &binary)), 1.0 / 255)),
                  binary.numbers);
    assert_labels(test, mr_dataset_rescale(as_label(grey(open_png(test, &colored))), 1.0 / 255, .name = "y"),
                  "[0 0.2980392 0 0]");
}

static void a_mask_is_one_through_the_stages_before_its_renaming(void **state)
{
    fixture *test = *state;
    mr_dataset *mask = grey(open_png(test, &indexed));
    assert_labels(test, as_label(mr_dataset_resize(mask, 1, 8)), "[0 0 3 3 1 1 2 2]");
    assert_labels(test, as_label(mr_dataset_rescale(mr_dataset_resize(mask, 1, 2), .offset = -1)), "[2 1]");
    assert_labels(test, as_label(mr_dataset_batch(mr_dataset_skip_bad(mask), 2)), indexed.numbers);
    assert_labels(test, as_label(mr_dataset_cache(mask)), indexed.numbers);
    for (int run = 0; run < 2; run++) {
        mr_dataset *cached = mr_dataset_cache(mask, scratch_path(test, "cache"));
        assert_labels(test, as_label(cached), indexed.numbers);
        assert_yields(test, cached, "[0 113 38 75]");
    }
    mr_dataset *named = mr_dataset_zip(mask, mr_dataset_rename(mask, "x", "regions"));
    assert_string_equal(dataset_text(test, mr_dataset_crop(named, 1, 2, .mask = "regions"), "regions"),
                        "[3 1]");
    mask = mr_dataset_resize(grey(open_png(test, &binary)), 1, 8);
    assert_labels(test, as_label(mr_dataset_rescale(mask, 1.0 / 255)), "[0 0 1 1 0 0 1 1]");
}

enum {
    SIDE = 12,
    EPOCHS = 12,
};

/* Each pixel holds the number of the image's pixel that it lies in, times `scale`. */
static mr_array places(fixture *test, const char *name, mr_dtype dtype, int side, double scale)
{
    char *values = arena_allocate(&test->memory, (size_t)side * side, dtype_size(dtype));
    for (int i = 0; i < side * side; i++) {
        int place = i / side * SIDE / side * SIDE + i % side * SIDE / side;
        dtype_convert(values + i * dtype_size(dtype), dtype, &(double){place * scale}, MR_FLOAT64, 1);
    }
    return (mr_array){name, dtype, MR_SHAPE(1, side, side), values};
}

static mr_dataset *labelled(fixture *test, mr_array y)
{
    return mr_dataset_repeat(mr_dataset_arrays(test->mr, places(test, NULL, MR_UINT8, SIDE, 1), .y = y),
                             EPOCHS);
}

enum {
    RESIZE,
    CROP,
    RANDOM_CROP,
    RESIZED_CROP,
    FLIP,
    WARP,
    STAGE_COUNT,
};

static mr_dataset *moved(mr_dataset *data, int stage, const char *name, const char *mask)
{
    switch (stage) {
    case RESIZE:
        return mr_dataset_resize(data, 5, 9, .fit = MR_FIT_CROP, .name = name, .mask = mask);
    case CROP:
    case RANDOM_CROP:
        return mr_dataset_crop(data, 5, 6, stage == RANDOM_CROP, name, mask, 3);
    case RESIZED_CROP:
        return mr_dataset_random_resized_crop(data, 7, 8, .name = name, .mask = mask, .seed = 3);
    case FLIP:
        return mr_dataset_random_flip(data, true, true, name, mask, 3);
    default:
        return mr_dataset_random_warp(data, 60, .shift = 0.2, .name = name, .mask = mask, .seed = 3);
    }
}

static void labels_and_weights_of_the_images_size_move_as_a_named_mask_does(void **state)
{
    fixture *test = *state;
    static const char *const names[] = {"y", "labels/regions", "weight", "weights/regions"};
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        mr_dataset *data = labelled(test, places(test, NULL, MR_INT32, SIDE, 1));
        const char *expected = dataset_text(test, moved(data, stage, NULL, "y"), "y");
        assert_string_not_equal(expected, dataset_text(test, data, "y"));
        for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
            mr_dataset *typed = mr_dataset_cast(data, i % 2 ? MR_FLOAT64 : MR_UINT8, "y");
            typed = moved(mr_dataset_rename(typed, "y", names[i / 2]), stage, NULL, NULL);
            assert_string_equal(dataset_text(test, typed, names[i / 2]), expected);
        }
        mr_dataset *rows = mr_dataset_one_hot(data, SIDE * SIDE);
        assert_null(strchr(
            array_text(test, mr_element_find(mr_dataset_peek(moved(rows, stage, NULL, NULL)), "y")), '.'));
        assert_labels(test, moved(data, stage, NULL, ""), dataset_text(test, data, "y"));
    }
}

static void a_label_with_a_stage_of_its_own_moves_once(void **state)
{
    fixture *test = *state;
    mr_dataset *data = labelled(test, places(test, NULL, MR_UINT8, SIDE, 1));
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        const char *expected = dataset_text(test, moved(data, stage, NULL, "y"), "y");
        assert_labels(test, moved(moved(data, stage, "x", NULL), stage, "y", NULL), expected);
        assert_labels(test, moved(moved(data, stage, "y", NULL), stage, "x", NULL), expected);
    }
    assert_labels(test, mr_dataset_resize(mr_dataset_resize(data, 3, 3), SIDE, SIDE, .name = "y"),
                  dataset_text(test, data, "y"));
    assert_refused(test, mr_dataset_random_flip(data, .name = "y"), "alone");
}

static void an_autoencoders_target_stays_equal_to_its_input(void **state)
{
    fixture *test = *state;
    mr_array picture = places(test, NULL, MR_FLOAT32, SIDE, 1.0 / 256);
    mr_dataset *data = mr_dataset_repeat(mr_dataset_arrays(test->mr, picture, .y = picture), EPOCHS);
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        assert_labels(test, moved(data, stage, NULL, NULL),
                      dataset_text(test, moved(data, stage, NULL, NULL), "x"));
}

static void a_label_at_another_scale_moves_in_proportion_or_is_refused(void **state)
{
    fixture *test = *state;
    mr_dataset *larger = labelled(test, places(test, NULL, MR_UINT8, 2 * SIDE, 1));
    static const int cases[][3] = {{CROP, 5, 6}, {RANDOM_CROP, 5, 6}, {FLIP, SIDE, SIDE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mr_dataset *data = moved(larger, cases[i][0], NULL, NULL);
        assert_labels(test, mr_dataset_resize(data, cases[i][1], cases[i][2], .name = "y"),
                      dataset_text(test, data, "x"));
    }
    const mr_element *part = mr_dataset_peek(moved(larger, RESIZED_CROP, NULL, NULL));
    assert_true(shape_equal(mr_element_find(part, "y")->shape, MR_SHAPE(14, 16)));
    mr_dataset *smaller = labelled(test, places(test, NULL, MR_UINT8, SIDE / 2, 1));
    assert_contains(dataset_text(test, mr_dataset_random_flip(smaller), "y"), "[0 2 4 ", "[10 8 6 ");
    assert_refused(test, moved(smaller, RANDOM_CROP, NULL, NULL), "12x12", "6x6");
    assert_labels(test, moved(smaller, RESIZE, NULL, NULL), dataset_text(test, smaller, "y"));
    assert_refused(test, mr_dataset_random_flip(labelled(test, places(test, NULL, MR_UINT8, 2, 1))),
                   "no mask");
}

static void labels_that_are_no_pictures_stay(void **state)
{
    fixture *test = *state;
    const mr_shape shapes[] = {MR_SHAPE(1, SIDE * SIDE), MR_SHAPE(1, SIDE), MR_SHAPE(1, SIDE, 1),
                               MR_SHAPE(1, 1, 1, 9), MR_SHAPE(1, SIDE, 4)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        mr_array y = places(test, NULL, MR_UINT8, SIDE, 1);
        y.shape = shapes[i];
        for (int stage = 0; stage < STAGE_COUNT; stage++)
            assert_labels(test, moved(labelled(test, y), stage, NULL, NULL),
                          dataset_text(test, labelled(test, y), "y"));
    }
}

static mr_dataset *folder_of(fixture *test, const char *name, const char *const *files, int width)
{
    for (int i = 0; files[i]; i++)
        scratch_image(test, arena_format(&test->memory, "%s/%s", name, files[i]), 1, width, (uint8_t)i);
    return mr_dataset_image_folder(test->mr, scratch_path(test, name));
}

static mr_dataset *zip_folders(mr_dataset *images, mr_dataset *masks)
{
    return mr_dataset_zip(grey(images), as_label(grey(masks)));
}

static void a_random_stage_that_cannot_move_a_mask_is_refused(void **state)
{
    fixture *test = *state;
    mr_dataset *files = folder_of(test, "images", MR_NAMES("a.png"), 2);
    mr_dataset *images = grey(files);
    mr_dataset *masks = as_label(images);
    assert_refused(test, mr_dataset_zip(mr_dataset_random_flip(images), masks), "after the zip");
    assert_labels(test,
                  mr_dataset_zip(mr_dataset_random_flip(images, .seed = 1),
                                 as_label(mr_dataset_random_flip(images, .seed = 1))),
                  "[0 0]");
    assert_refused(test, mr_dataset_random_flip(mr_dataset_zip(images, as_label(files))), "decode it before");
    mr_dataset *two =
        mr_dataset_zip(mr_dataset_zip(images, masks), mr_dataset_rename(images, "x", "inputs/style"));
    assert_refused(test, mr_dataset_random_flip(two, .name = "inputs/style"), "may be a mask of");
}

static void folders_are_zipped_only_if_their_names_pair_up(void **state)
{
    fixture *test = *state;
    mr_dataset *images = folder_of(test, "images", MR_NAMES("img_1.jpg", "img_2.jpg", "img_3.jpg"), 1);
    mr_dataset *masks = folder_of(test, "masks", MR_NAMES("01_mask.png", "02_mask.png", "03_mask.png"), 1);
    mr_dataset *others = folder_of(test, "others", MR_NAMES("img_1.png", "img_3.png", "img_4.png"), 1);
    mr_dataset *fewer = folder_of(test, "fewer", MR_NAMES("img_1.png", "img_2.png"), 1);
    assert_labels(test, zip_folders(images, masks), "[0] [1] [2]");
    assert_null(zip_folders(images, others));
    assert_error(test->mr, "images/img_2.jpg", "others/img_3.png");
    assert_labels(test, mr_dataset_zip(images, as_label(grey(others)), .by_position = true), "[0] [1] [2]");
    assert_refused(test, zip_folders(images, fewer), "3 elements", "but 2", "img_3.jpg has no partner");
    assert_refused(test, zip_folders(mr_dataset_skip(images, 1), fewer), "img_2.jpg", "fewer/img_1.png");
    assert_refused(test,
                   zip_folders(folder_of(test, "tens", MR_NAMES("10.png", "11.png"), 1),
                               folder_of(test, "twenties", MR_NAMES("20.png", "21.png"), 1)),
                   "20.png");
}

static void an_error_about_a_mask_names_its_file(void **state)
{
    fixture *test = *state;
    mr_dataset *images = folder_of(test, "images", MR_NAMES("a.png", "b.png"), 2);
    mr_dataset *masks = folder_of(test, "masks", MR_NAMES("a.png", "b.png"), 3);
    mr_dataset *data = zip_folders(images, masks);
    assert_refused(test, mr_dataset_random_flip(data, .mask = "y"), "masks/a.png", "1x2x1", "1x3x1");
    assert_refused(test, mr_dataset_random_flip(data), "masks/a.png", "1x2x1", "1x3x1");
    assert_refused(test, mr_dataset_one_hot(data, 1), "masks/b.png", "not a class");
    scratch_image(test, "masks/b.png", 1, 5, 0);
    assert_refused(test, mr_dataset_batch(data, 2), "masks/b.png", "1x5x1");
    scratch_text(test, "masks/b.png", "no image");
    assert_refused(test, data, "masks/b.png");
    assert_refused(test, mr_dataset_decode_image(mr_dataset_zip(images, as_label(masks)), 1, "y"),
                   "masks/b.png");
}

static void partners_are_found_where_their_folders_sort_differently(void **state)
{
    fixture *test = *state;
    mr_dataset *images = folder_of(test, "images", MR_NAMES("1.png", "2.png", "10.png"), 1);
    mr_dataset *masks = folder_of(test, "masks", MR_NAMES("1_mask.png", "2_mask.png", "10_mask.png"), 1);
    mr_dataset *padded = folder_of(test, "padded", MR_NAMES("001.png", "002.png", "010.png"), 1);
    assert_yields(test, zip_folders(images, masks), "[0] [2] [1]");
    assert_labels(test, zip_folders(images, masks), "[0] [2] [1]");
    assert_labels(test, zip_folders(images, padded), "[0] [2] [1]");
    assert_null(mr_dataset_zip(mr_dataset_random_flip(grey(images), .seed = 1),
                               as_label(mr_dataset_random_flip(grey(masks), .seed = 1))));
    assert_error(test->mr, "after the zip");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_kind_of_png_mask_keeps_its_numbers),
        TEST(gif_and_bmp_masks_keep_their_indices),
        TEST(inputs_and_labels_that_are_pictures_keep_their_colours),
        TEST(a_mask_is_one_through_the_stages_before_its_renaming),
        TEST(labels_and_weights_of_the_images_size_move_as_a_named_mask_does),
        TEST(a_label_with_a_stage_of_its_own_moves_once),
        TEST(an_autoencoders_target_stays_equal_to_its_input),
        TEST(a_label_at_another_scale_moves_in_proportion_or_is_refused),
        TEST(labels_that_are_no_pictures_stay),
        TEST(a_random_stage_that_cannot_move_a_mask_is_refused),
        TEST(folders_are_zipped_only_if_their_names_pair_up),
        TEST(an_error_about_a_mask_names_its_file),
        TEST(partners_are_found_where_their_folders_sort_differently),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
