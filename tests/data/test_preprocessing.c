/* Text becomes Keras's token ids, and remembered preprocessing prepares new examples as the old ones were. */
#include "tests/data/samples.h"

#include "core/base/array.h"
#include "core/storage/file.h"

#include <string.h>

static mr_dataset *sentences(fixture *test)
{
    return mr_dataset_strings(test->mr,
                              MR_NAMES("The cat sat; the DOG sat!", "A dog's life\tis\nshort-ish.",
                                       "Ünïcode ÉTÉ café — ok\xc2\xa0go\vv\fw", "",
                                       "b a c_d `x` back\\slash \"q\""),
                              5);
}

static void token_ids_are_those_of_keras_text_vectorization(void **state)
{
    fixture *test = *state;
    mr_dataset *tokens = mr_dataset_tokenize(sentences(test), .tokens = "keras");
    assert_yields(test, tokens, "[2 19 3 2 17 3] [4 16 14 15 11] [6 7 20 5 13 10 9] [] [22 4 18 8 21 12]");
    assert_int_equal(mr_dataset_vocabulary_size(tokens), 23);
    assert_yields(test, mr_dataset_tokenize(sentences(test), .length = 4, .max_tokens = 5, .tokens = "keras"),
                  "[2 1 3 2] [4 1 1 1] [1 1 1 1] [0 0 0 0] [1 4 1 1]");
    assert_yields(
        test, mr_dataset_tokenize(mr_dataset_take(sentences(test), 1), .vocabulary = MR_NAMES("sat", "dog")),
        "[1 1 2 1 3 2]");
}

static void a_new_sentence_gets_the_remembered_vocabulary_and_length(void **state)
{
    fixture *test = *state;
    const char *remembered =
        mr_dataset_preprocessing(mr_dataset_batch(mr_dataset_prepare(sentences(test), .tokens = "keras"), 2));
    mr_dataset *fresh = mr_dataset_strings(test->mr, MR_NAMES("the zebra sat"), 1);
    assert_yields(test, mr_dataset_prepare(fresh, remembered), "[2 1 3 0 0 0 0]");
    assert_yields(test, mr_dataset_prepare(fresh, remembered, .length = 2), "[2 1]");
    remembered = mr_dataset_preprocessing(
        mr_dataset_cast(mr_dataset_pad_sequences(mr_dataset_tokenize(sentences(test)), 4), MR_INT8));
    assert_yields(test, mr_dataset_prepare(fresh, remembered), "[0 2 1 3]");
}

static void a_tables_columns_are_remembered_and_its_label_may_be_missing_later(void **state)
{
    fixture *test = *state;
    mr_dataset *table =
        mr_dataset_table(test->mr, scratch_text(test, "old.csv", "a,b,kind\n1,2,x\n"), .label = "kind");
    table = mr_dataset_normalize(table, MR_NUMBERS(1, 2), MR_NUMBERS(2, 4));
    const char *remembered = mr_dataset_preprocessing(table);
    mr_dataset *fresh = mr_dataset_open(test->mr, scratch_text(test, "new.csv", "id;B;A\n9;10;5\n"),
                                        .preprocessing = remembered);
    assert_yields(test, mr_dataset_prepare(fresh, remembered), "[2 2]");
}

static const char *shape_of(fixture *test, mr_dataset *data)
{
    const mr_element *first = mr_dataset_peek(data);
    assert_ok(test->mr);
    return arena_string(&test->memory, shape_text(mr_element_find(first, "x")->shape).text);
}

static void an_images_bytes_are_prepared_from_the_remembered_text_alone(void **state)
{
    fixture *test = *state;
    const char *path = scratch_image(test, "a.png", 6, 9, 100);
    mr_dataset *data = mr_dataset_resize(
        mr_dataset_decode_image(mr_dataset_image_files(test->mr, &path, 1), 1), 3, 3, .fit = MR_FIT_PAD);
    data = mr_dataset_rescale(mr_dataset_random_flip(mr_dataset_random_crop(data, 3, 1)), 0.5, .offset = -1);
    const char *remembered = mr_dataset_preprocessing(mr_dataset_batch(mr_dataset_shuffle(data), 4));
    size_t size;
    char *bytes = file_read(&test->error, path, 1 << 20, &size);
    mr_dataset *raw = mr_dataset_strings(test->mr, (const char *[]){bytes}, 1, .sizes = &size);
    memory_free(bytes);
    assert_yields(test, mr_dataset_prepare(raw, remembered), "[49 49 -1]");
    assert_yields(test, mr_dataset_prepare(raw, remembered, .fit = MR_FIT_CROP, .offset = MR_SET(0)),
                  "[50 50 50]");
    assert_string_equal(mr_dataset_preprocessing(mr_dataset_prepare(raw, remembered)), remembered);
    assert_null(mr_dataset_preprocessing(raw));
}

static void the_steps_of_a_label_are_not_remembered_whichever_side_of_a_zip_it_is(void **state)
{
    fixture *test = *state;
    mr_dataset *inputs = mr_dataset_rescale(numbers(test, test->mr, 0, 2), 0.5);
    mr_dataset *labels = mr_dataset_rename(mr_dataset_rescale(numbers(test, test->mr, 0, 2), 3), "x", "y");
    assert_string_equal(mr_dataset_preprocessing(mr_dataset_zip(labels, inputs)),
                        mr_dataset_preprocessing(inputs));
    assert_string_equal(mr_dataset_preprocessing(mr_dataset_zip(inputs, labels)),
                        mr_dataset_preprocessing(inputs));
}

static void options_beat_what_is_remembered_which_beats_the_models_shape(void **state)
{
    fixture *test = *state;
    mr_dataset *image = mr_dataset_open(test->mr, scratch_image(test, "a.png", 6, 9, 100));
    const char *remembered =
        mr_dataset_preprocessing(mr_dataset_prepare(image, .height = 2, .width = 3, .channels = 4));
    mr_shape model = MR_SHAPE(5, 5, 1);
    assert_string_equal(shape_of(test, mr_dataset_prepare(image)), "6x9x3");
    assert_string_equal(shape_of(test, mr_dataset_prepare(image, .input_shape = model)), "5x5x1");
    assert_string_equal(shape_of(test, mr_dataset_prepare(image, remembered, .input_shape = model)), "2x3x4");
    assert_string_equal(shape_of(test, mr_dataset_prepare(image, remembered, model, .height = 7, .width = 1)),
                        "7x1x4");
    assert_string_equal(
        shape_of(test, mr_dataset_prepare(image, .input_shape = MR_SHAPE(MR_UNKNOWN, MR_UNKNOWN, 4))),
        "6x9x4");
    assert_string_equal(shape_of(test, mr_dataset_prepare(image, .input_shape = MR_SHAPE(54))), "54");
    assert_string_equal(shape_of(test, mr_dataset_prepare(image, .input_shape = MR_SHAPE(4, 2))), "4x2");
    assert_string_equal(
        shape_of(test, mr_dataset_prepare(numbers(test, test->mr, 0, 1), .input_shape = model)), "scalar");
}

static void pixels_that_were_trained_on_as_they_are_keep_their_channels(void **state)
{
    fixture *test = *state;
    static const uint8_t idx[16 + 6] = {0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 3};
    mr_dataset *pixels = mr_dataset_idx(test->mr, scratch_file(test, "images-idx3-ubyte", idx, sizeof idx));
    const char *remembered = mr_dataset_preprocessing(mr_dataset_rescale(pixels, 0.5));
    assert_string_equal(shape_of(test, mr_dataset_prepare(pixels, remembered)), "2x3x1");
    assert_string_equal(shape_of(test, mr_dataset_prepare(pixels, remembered, .channels = 3)), "2x3x3");
}

static void a_run_that_is_prepared_again_from_its_model_keeps_its_cursor(void **state)
{
    fixture *test = *state;
    mr_dataset *raws[] = {mr_dataset_open(test->mr, scratch_image(test, "a.png", 6, 9, 100)),
                          sentences(test)};
    mr_shape shapes[] = {MR_SHAPE(6, 9, 3), MR_SHAPE(7)};
    const char *const *augments[] = {MR_NAMES("flip", "crop", "rotate", "hue"), NULL};
    for (size_t i = 0; i < COUNT_OF(raws); i++) {
        mr_dataset *first = mr_dataset_prepare(raws[i], .augment = augments[i]);
        mr_dataset *again =
            mr_dataset_prepare(raws[i], mr_dataset_preprocessing(first), shapes[i], .augment = augments[i]);
        size_t size;
        const void *cursor = mr_iterator_save(mr_iterator_new(first), &size);
        assert_true(mr_iterator_accepts(mr_iterator_new(again), cursor, size));
        assert_yields(test, again, dataset_text(test, first, "x"));
    }
}

static void preprocessing_that_is_damaged_newer_or_for_other_data_is_refused(void **state)
{
    fixture *test = *state;
    mr_dataset *image = mr_dataset_open(test->mr, scratch_image(test, "a.png", 1, 1, 0));
    assert_refused(test, mr_dataset_prepare(image, "{"), "mr_dataset_preprocessing");
    assert_refused(test, mr_dataset_prepare(image, "{\"version\":2}"), "newer");
    assert_refused(test, mr_dataset_prepare(image, "{\"version\":1,\"steps\":[{\"stage\":\"blur\"}]}"),
                   "\"blur\"");
    assert_refused(
        test,
        mr_dataset_prepare(
            image,
            "{\"version\":1,\"steps\":[{\"stage\":\"resize\",\"height\":1,\"width\":1,\"fit\":\"fold\"}]}"),
        "fit");
    assert_refused(test,
                   mr_dataset_prepare(image, mr_dataset_preprocessing(mr_dataset_prepare(sentences(test)))),
                   "trained on text");
    assert_refused(test, mr_dataset_prepare(image, .augment = MR_NAMES("flop")), "\"flop\"", "flip");
}

static void a_cache_is_made_again_for_a_model_of_another_size(void **state)
{
    fixture *test = *state;
    mr_dataset *raw = mr_dataset_open(test->mr, scratch_image(test, "a.png", 4, 4, 9));
    const char *steps = mr_dataset_preprocessing(mr_dataset_decode_image(raw, 1));
    const char *path = scratch_path(test, "cache");
    assert_yields(test, mr_dataset_cache(mr_dataset_prepare(raw, steps, MR_SHAPE(1, 1, 1)), path), "[9]");
    assert_yields(test, mr_dataset_cache(mr_dataset_prepare(raw, steps, MR_SHAPE(1, 2, 1)), path), "[9 9]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(token_ids_are_those_of_keras_text_vectorization),
        TEST(a_new_sentence_gets_the_remembered_vocabulary_and_length),
        TEST(a_tables_columns_are_remembered_and_its_label_may_be_missing_later),
        TEST(an_images_bytes_are_prepared_from_the_remembered_text_alone),
        TEST(the_steps_of_a_label_are_not_remembered_whichever_side_of_a_zip_it_is),
        TEST(options_beat_what_is_remembered_which_beats_the_models_shape),
        TEST(pixels_that_were_trained_on_as_they_are_keep_their_channels),
        TEST(a_run_that_is_prepared_again_from_its_model_keeps_its_cursor),
        TEST(preprocessing_that_is_damaged_newer_or_for_other_data_is_refused),
        TEST(a_cache_is_made_again_for_a_model_of_another_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
