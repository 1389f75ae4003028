/* A model's configuration yields the input that timm or transformers gives it, or is refused by name. */
#include "tests/data/images/pillow_cases.h"

#include "core/base/array.h"
#include "core/base/text/json.h"
#include "formats/hub/image_input.h"

#include <math.h>

/* Without a model type, the configuration is timm's. */
static const char *input_of(arena *memory, const json_t *config, const char *model_type, mr_shape *shape)
{
    return model_type ? image_input_of_processor(memory, config, model_type, shape)
                      : image_input_of_timm(memory, config, shape);
}

static void check_result(fixture *test, const char *steps, mr_shape shape, json_t *result)
{
    int height, width, size[3];
    double expected;
    assert_int_equal(
        json_unpack(result, "[iiiiiF]", &height, &width, &size[0], &size[1], &size[2], &expected), 0);
    mr_dataset *data = mr_dataset_prepare(picture(test, height, width, size[2]), steps);
    const mr_array *image = first_image(test, data);
    assert_string_equal(shape_text(shape).text, shape_text(MR_SHAPE(size[0], size[1], size[2])).text);
    assert_string_equal(shape_text(image->shape).text, shape_text(shape).text);
    assert_string_equal(mr_dataset_preprocessing(data), steps);
    double sum = 0;
    double magnitude = 0;
    for (int64_t i = 0; i < mr_shape_size(shape); i++) {
        double term = (double)((const float *)image->data)[i] * (double)(i % 7 + 1);
        sum += term;
        magnitude += fabs(term);
    }
    if (fabs(sum - expected) > 5e-7 * magnitude) /* a few roundings to float32 */
        fail_msg("%dx%d gives %f, not %f, with %s", height, width, sum, expected, steps);
}

static void inputs_are_those_of_the_libraries(void **state)
{
    fixture *test = *state;
    json_t *cases = pillow_cases(test);
    size_t i, j;
    json_t *model, *result;
    json_array_foreach (json_object_get(cases, "models"), i, model) {
        mr_shape shape;
        const char *steps = input_of(&test->memory, json_object_get(model, "config"),
                                     json_string_at(model, "model_type"), &shape);
        assert_string_equal(test->error.message, "");
        json_array_foreach (json_object_get(model, "results"), j, result)
            check_result(test, steps, shape, result);
    }
    json_decref(cases);
}

static void what_cannot_be_followed_is_refused_by_its_key(void **state)
{
    (void)state;
    static const struct {
        const char *model_type, *config, *key;
    } refused[] = {
        {NULL, "{\"crop_mode\": \"border\"}", "crop_mode"},
        {NULL, "{\"interpolation\": \"random\"}", "interpolation"},
        {NULL, "{\"input_size\": [5, 8, 8]}", "input_size"},
        {NULL, "{\"input_size\": [3, 8, 99999999999]}", "input_size"},
        {NULL, "{\"crop_pct\": -1}", "crop_pct"},
        {NULL, "{\"mean\": [0.5, 0.5]}", "mean"},
        {NULL, "{\"std\": [1, 0, 1]}", "std"},
        {"bert", "{}", "image_processor_type"},
        {"vit", "{\"feature_extractor_type\": \"CLIPFeatureExtractor\"}", "feature_extractor_type"},
        {"vit", "{\"size\": {\"shortest_edge\": 8, \"longest_edge\": 9}}", "size"},
        {"vit", "{\"size\": {\"shortest_edge\": 8}}", "size"},
        {"vit", "{\"do_center_crop\": true}", "crop_size"},
        {"vit", "{\"do_center_crop\": true, \"crop_size\": [100, 200]}", "crop_size"},
        {"vit", "{\"do_pad\": true}", "do_pad"},
        {"vit", "{\"resample\": 6}", "resample"},
        {"vit", "{\"do_resize\": \"no\"}", "do_resize"},
        {"resnet", "{\"size\": {\"height\": 8, \"width\": 8}}", "size"},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        error_state error = {0};
        arena memory = {.error = &error};
        json_t *config = json_loads(refused[i].config, 0, NULL);
        assert_null(input_of(&memory, config, refused[i].model_type, &(mr_shape){0}));
        assert_contains(error.message, arena_format(&memory, "%s is", refused[i].key));
        json_decref(config);
        arena_free(&memory);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(inputs_are_those_of_the_libraries),
        TEST(what_cannot_be_followed_is_refused_by_its_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
