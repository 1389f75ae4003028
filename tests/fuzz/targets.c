/* The list of fuzz targets, and what they share. */
#include "tests/fuzz/targets.h"

#include "core/context/context.h"
#include "data/engine/element.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const fuzz_target fuzz_targets[] = {
    {"bmp", fuzz_bmp, false},
    {"webp", fuzz_image, false},
    {"tiff", fuzz_image, false},
    {"exif", fuzz_exif, false},
    {"idx", fuzz_idx, false},
    {"npy", fuzz_npy, false},
    {"tfrecord", fuzz_tfrecord, false},
    {"table", fuzz_table, false},
    {"columns", fuzz_columns, false},
    {"list", fuzz_list, false},
    {"catalog", fuzz_catalog, false},
    {"cursor", fuzz_cursor, false},
    {"program_cache", fuzz_program_cache, false},
    {"preprocessing", fuzz_preprocessing, true},
    {"description", fuzz_description, true},
    {"keras", fuzz_keras, true},
    {"json_lines", fuzz_json_lines, false},
    {"pretrained", fuzz_pretrained, true},
    {"safetensors", fuzz_safetensors, false},
    {"tokenizer", fuzz_tokenizer, true},
    {0},
};

static void ignore_message(mr_log_level level, const char *message, void *user_data)
{
    (void)level;
    (void)message;
    (void)user_data;
}

bool fuzz_run(const fuzz_target *target, const char *folder, const uint8_t *bytes, size_t size)
{
    mr_context *mr = mr_context_new(.threads = 1, .log = ignore_message);
    REQUIRE(mr);
    arena memory = {.error = &mr->error};
    bool accepted = target->run(&(fuzz_input){bytes, size, folder, mr, &memory});
    arena_free(&memory);
    mr_error_clear(mr);
    mr_context_finish(mr);
    return accepted;
}

void fuzz_require(bool holds, const char *condition, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: error: this does not hold: %s\n", file, line, condition);
    abort();
}

bool fuzz_succeeded(const fuzz_input *input)
{
    bool succeeded = mr_error_code(input->mr) == MR_OK;
    REQUIRE(succeeded || *mr_error_message(input->mr));
    mr_error_clear(input->mr);
    return succeeded;
}

const char *fuzz_file(const fuzz_input *input, const char *name, const void *bytes, size_t size)
{
    const char *path = arena_format(input->memory, "%s/%s", input->folder, name);
    remove(path); /* some file systems write a truncated file to disk at once */
    FILE *file = fopen(path, "wb");
    REQUIRE(file && (!size || fwrite(bytes, size, 1, file) == 1) && fclose(file) == 0);
    return path;
}

const char *fuzz_text(const fuzz_input *input)
{
    char *copy = arena_allocate(input->memory, input->size + 1, 1);
    return input->size ? memcpy(copy, input->bytes, input->size) : copy;
}

uint64_t fuzz_read(mr_iterator *iterator)
{
    enum {
        MOST_ELEMENTS = 12
    };
    uint64_t hash = 0;
    const mr_element *element;
    for (int i = 0; i < MOST_ELEMENTS && (element = mr_iterator_next(iterator)); i++) {
        for (int j = 0; j < element->count; j++) {
            const mr_array *array = &element->arrays[j];
            size_t size = array_bytes(array);
            for (size_t byte = 0; byte < size; byte++) /* here, where the sanitizers see it */
                hash = 31 * hash + ((const uint8_t *)array->data)[byte] + 1;
        }
    }
    return hash;
}
