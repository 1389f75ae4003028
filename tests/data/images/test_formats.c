/* WebP and TIFF files give Pillow's pixels, or an error that names the cause. */
#include "tests/data/samples.h"

#include "core/base/library.h"
#include "core/storage/file.h"
#include "data/engine/element.h"

#include <dlfcn.h>
#include <jansson.h>
#include <string.h>
#include <zlib.h>

typedef struct image_file {
    char *bytes;
    size_t size;
} image_file;

static image_file read_case(fixture *test, const char *name)
{
    const char *path = arena_format(&test->memory, "tests/data/images/format_cases/%s", name);
    size_t size;
    char *bytes = file_read(&test->error, source_path(test, path), 1 << 20, &size);
    assert_non_null(bytes);
    image_file file = {arena_copy(&test->memory, bytes, size, 1), size};
    memory_free(bytes);
    return file;
}

static mr_dataset *decoded(fixture *test, image_file file, int channels)
{
    const char *bytes = file.bytes;
    return mr_dataset_decode_image(mr_dataset_strings(test->mr, &bytes, 1, .sizes = &file.size), channels);
}

static void check_array(fixture *test, const char *name, mr_dataset *data, const json_t *answer,
                        const char *key)
{
    const mr_array *image = mr_element_at(mr_dataset_peek(data), 0);
    assert_ok(test->mr);
    for (size_t axis = 0; axis < 2; axis++)
        assert_int_equal(image->shape.dims[axis],
                         json_integer_value(json_array_get(json_object_get(answer, "size"), axis)));
    if ((json_int_t)crc32_z(0, image->data, array_bytes(image)) !=
        json_integer_value(json_object_get(answer, key)))
        fail_msg("%s has other %s", name, key);
}

/* It runs first, before any other test has needed them. */
static void each_library_is_loaded_for_the_first_image_of_its_format(void **state)
{
    fixture *test = *state;
    static const char *const libraries[][2] = {{"libwebpdemux.so.2", "lossy.webp"},
                                               {"libtiff.so.6", "raw.tif"}};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        assert_null(dlopen(libraries[i][0], RTLD_NOW | RTLD_NOLOAD));
        assert_non_null(mr_dataset_peek(decoded(test, read_case(test, libraries[i][1]), 3)));
        assert_non_null(dlopen(libraries[i][0], RTLD_NOW | RTLD_NOLOAD));
    }
}

static void every_case_gives_its_pixels_and_stored_numbers_or_is_refused(void **state)
{
    fixture *test = *state;
    json_t *cases = json_load_file(source_path(test, "tests/data/images/format_cases.json"), 0, NULL);
    assert_non_null(cases);
    const char *name;
    json_t *answer;
    json_object_foreach (cases, name, answer) {
        image_file file = read_case(test, name);
        const char *refusal = json_string_value(json_object_get(answer, "refusal"));
        if (refusal)
            assert_refused(test, decoded(test, file, 3), refusal);
        else
            check_array(test, name, decoded(test, file, 4), answer, "pixels");
        if (json_object_get(answer, "numbers"))
            check_array(test, name, mr_dataset_rename(decoded(test, file, 1), "x", "y"), answer, "numbers");
    }
    json_decref(cases);
}

static void a_file_that_is_cut_anywhere_is_reported_and_a_changed_one_does_no_harm(void **state)
{
    fixture *test = *state;
    static const char *const names[] = {"lossy-alpha.webp", "animation.webp",   "raw.tif",
                                        "palette.tif",      "tiled-planes.tif", "jpeg.tif"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        image_file file = read_case(test, names[i]);
        for (size_t cut = strlen("RIFF1234WEBP"); cut < file.size; cut += 1 + cut / 20) {
            mr_scope *scope = mr_scope_begin(test->mr);
            assert_refused(test, decoded(test, (image_file){file.bytes, cut}, 3), "truncated");
            file.bytes[cut] ^= 2;
            mr_dataset_peek(decoded(test, file, 3));
            mr_error_clear(test->mr);
            file.bytes[cut] ^= 2;
            mr_scope_end(scope);
        }
    }
}

/* The pixels of these files follow the header's 8 bytes. */
static void damage_that_libtiff_only_warns_of_is_an_error(void **state)
{
    fixture *test = *state;
    image_file fax = read_case(test, "fax.tif");
    memset(fax.bytes + 20, 0, 8);
    assert_refused(test, decoded(test, fax, 3), "TIFF", "damaged");
    image_file jpeg = read_case(test, "jpeg.tif");
    static const char end_of_image[] = {'\xff', '\xd9'};
    memcpy(jpeg.bytes + 60, end_of_image, sizeof end_of_image);
    assert_refused(test, decoded(test, jpeg, 3), "TIFF", "damaged");
}

typedef void message_handler(const char *module, const char *format, va_list arguments);

static void refuse_message(const char *module, const char *format, va_list arguments)
{
    (void)module;
    (void)arguments;
    fail_msg("libtiff has told the program \"%s\"", format);
}

static void the_programs_own_libtiff_handlers_stay_and_hear_nothing(void **state)
{
    fixture *test = *state;
    message_handler *(*setters[2])(message_handler *);
    const library_symbol symbols[] = {{"TIFFSetErrorHandler", (void *)&setters[0]},
                                      {"TIFFSetWarningHandler", (void *)&setters[1]}};
    assert_true(library_load(&test->error, MR_UNSUPPORTED, "libtiff.so.6", "a test", symbols, 2));
    message_handler *usual[] = {setters[0](refuse_message), setters[1](refuse_message)};
    image_file file = read_case(test, "tiled-planes.tif");
    for (size_t at = 4; at < file.size; at += 5) {
        file.bytes[at] ^= 4;
        mr_dataset_peek(decoded(test, file, 3));
        mr_error_clear(test->mr);
        file.bytes[at] ^= 4;
    }
    for (int i = 0; i < 2; i++)
        assert_true(setters[i](usual[i]) == refuse_message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_library_is_loaded_for_the_first_image_of_its_format),
        TEST(every_case_gives_its_pixels_and_stored_numbers_or_is_refused),
        TEST(a_file_that_is_cut_anywhere_is_reported_and_a_changed_one_does_no_harm),
        TEST(damage_that_libtiff_only_warns_of_is_an_error),
        TEST(the_programs_own_libtiff_handlers_stay_and_hear_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
