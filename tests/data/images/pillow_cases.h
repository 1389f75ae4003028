/* The images and the answers of make_pillow_cases.py. */
#ifndef TESTS_DATA_IMAGES_PILLOW_CASES_H
#define TESTS_DATA_IMAGES_PILLOW_CASES_H

#include "tests/support/support.h"

#include <jansson.h>

static inline json_t *pillow_cases(fixture *test)
{
    json_t *cases = json_load_file(source_path(test, "tests/data/images/pillow_cases.json"), 0, NULL);
    assert_non_null(cases);
    return cases;
}

static inline mr_dataset *picture(fixture *test, int height, int width, int channels)
{
    uint64_t count = (uint64_t)height * width * channels;
    uint8_t *pixels = arena_allocate(&test->memory, count, 1);
    for (uint64_t i = 0; i < count; i++) {
        int level = (int)((i * i * 2654435761 >> 13) % 400) - 72;
        pixels[i] = (uint8_t)(level < 0 ? 0 : level > 255 ? 255 : level);
    }
    return mr_dataset_arrays(test->mr, .x = {NULL, MR_UINT8, MR_SHAPE(1, height, width, channels), pixels});
}

static inline const mr_array *first_image(fixture *test, mr_dataset *data)
{
    const mr_element *first = mr_dataset_peek(data);
    assert_ok(test->mr);
    return mr_element_find(first, "x");
}

#endif
