/* Small datasets whose elements say which they are, and ways to read them back. */
#include "tests/data/samples.h"

#include "core/base/array.h"
#include "core/base/random.h"
#include "core/base/threads/processor.h"
#include "data/codecs/codec.h"

#include <stdlib.h>
#include <string.h>

typedef struct range {
    int64_t first, count;
} range;

static bool next_number(mr_element *element, int64_t position, void *user_data)
{
    const range *from = user_data;
    int64_t *x = position < from->count ? mr_element_set(element, "x", MR_INT64, (mr_shape){0}) : NULL;
    if (x)
        *x = from->first + position;
    return x != NULL;
}

mr_dataset *numbers(fixture *test, mr_context *mr, int64_t first, int64_t count)
{
    int64_t *values = arena_allocate(&test->memory, (size_t)count + 1, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = first + i;
    return mr_dataset_arrays(mr, .x = {NULL, MR_INT64, MR_SHAPE(count), values});
}

mr_dataset *streamed_numbers(fixture *test, mr_context *mr, int64_t first, int64_t count)
{
    return mr_dataset_stream(mr, next_number,
                             arena_copy(&test->memory, &(range){first, count}, 1, sizeof(range)));
}

bool is_not_multiple(mr_element *element, void *divisor)
{
    return *(const int64_t *)mr_element_find(element, "x")->data % *(const int *)divisor != 0;
}

void fail_on_multiple(mr_element *element, void *divisor)
{
    if (!is_not_multiple(element, divisor))
        mr_element_fail(element, "unlucky %d", (int)*(const int64_t *)mr_element_find(element, "x")->data);
}

const char *array_text(fixture *test, const mr_array *array)
{
    text out = {.memory = &test->memory};
    if (!array)
        return "none";
    if (array->dtype == MR_BYTES)
        return arena_format(&test->memory, "<%.*s>", (int)array_bytes(array), (const char *)array->data);
    for (int64_t i = 0; i < mr_shape_size(array->shape); i++) {
        double value;
        dtype_convert(&value, MR_FLOAT64, (const char *)array->data + (size_t)i * dtype_size(array->dtype),
                      array->dtype, 1);
        text_append(&out, "%s%.7g", i ? " " : "", value);
    }
    return array->shape.rank ? arena_format(&test->memory, "[%s]", text_string(&out)) : text_string(&out);
}

const char *iterator_text(fixture *test, mr_iterator *iterator, const char *name)
{
    text out = {.memory = &test->memory};
    for (const mr_element *element; (element = mr_iterator_next(iterator));)
        text_append(&out, "%s%s", out.length ? " " : "", array_text(test, mr_element_find(element, name)));
    return text_string(&out);
}

const char *dataset_text(fixture *test, mr_dataset *dataset, const char *name)
{
    return iterator_text(test, mr_iterator_new(dataset), name);
}

const char *scratch_text(fixture *test, const char *name, const char *contents)
{
    return scratch_file(test, name, contents, strlen(contents));
}

const char *scratch_image(fixture *test, const char *name, int height, int width, uint8_t level)
{
    size_t size = (size_t)height * (size_t)width * 3;
    decoded image = {memset(arena_allocate(&test->memory, size, 1), level, size), height, width,
                     .channels = 3};
    const void *bytes = png_encode(&test->memory, &image, &size);
    return scratch_file(test, name, bytes, size);
}

static uint64_t hash_of_values(mr_dataset *dataset)
{
    uint64_t hash = 0;
    mr_iterator *iterator = mr_iterator_new(dataset);
    for (const mr_element *element; (element = mr_iterator_next(iterator));) {
        const mr_array *x = mr_element_find(element, "x");
        for (size_t i = 0; i < (size_t)mr_shape_size(x->shape) * dtype_size(x->dtype); i++)
            hash = random_mix(hash, ((const uint8_t *)x->data)[i]);
    }
    return hash;
}

void assert_same_under_each_cap(fixture *test, mr_dataset *dataset)
{
    static const char *const caps[] = {"portable", "avx2", "avx512", "avx512_bf16"};
    const char *before = arena_string(&test->memory, getenv("MILLRACE_ISA"));
    uint64_t hashes[COUNT_OF(caps)];
    for (size_t i = 0; i < COUNT_OF(caps); i++) {
        setenv("MILLRACE_ISA", caps[i], 1);
        assert_true(processor_read_cap());
        assert_false(i < 1 && processor_offers(PROCESSOR_AVX2));
        assert_false(i < 2 &&
                     (processor_offers(PROCESSOR_AVX512_DQ) || processor_offers(PROCESSOR_AVX512_VBMI)));
        hashes[i] = hash_of_values(dataset);
        assert_ok(test->mr);
        assert_int_equal(hashes[i], hashes[0]);
    }
    setenv("MILLRACE_ISA", before ? before : "", 1);
    processor_read_cap();
}
