/* Fuzz targets for what Millrace writes down for itself: cursors, cached programs and preprocessing. */
#include "core/context/context.h"
#include "data/codecs/codec.h"
#include "data/iterator/iterator.h"
#include "devices/gpu/cache.h"
#include "tests/fuzz/targets.h"

#include <string.h>
#include <xxhash.h>

enum {
    EXAMPLES = 70
};

static void make_number(mr_element *element, int64_t index, void *user_data)
{
    (void)user_data;
    int64_t *value = mr_element_set(element, "x", MR_INT64, MR_SHAPE(1));
    if (value)
        *value = index;
}

static bool stream_number(mr_element *element, int64_t position, void *user_data)
{
    make_number(element, position, user_data);
    return position < EXAMPLES;
}

static bool is_lucky(mr_element *element, void *user_data)
{
    (void)user_data;
    return mr_element_random(element) < 0.7;
}

/* Each bit of `choices` adds or changes a stage. */
static mr_dataset *choose_pipeline(mr_context *mr, uint8_t choices)
{
    mr_dataset *numbers = mr_dataset_generate(mr, make_number, EXAMPLES);
    mr_dataset *data = choices & 1 ? mr_dataset_stream(mr, stream_number) : numbers;
    data = choices & 2 ? mr_dataset_shuffle(data, 5) : data;
    data = choices & 4 ? mr_dataset_filter(data, is_lucky) : data;
    data = choices & 8 ? mr_dataset_repeat(data, choices & 1 ? 3 : MR_FOREVER) : data;
    data = choices & 16 ? mr_dataset_concatenate(numbers, data) : data;
    data = choices & 32 ? mr_dataset_interleave(mr, MR_DATASETS(data, numbers), 3) : data;
    data = choices & 64 ? mr_dataset_shard(mr_dataset_repeat(data, MR_FOREVER), 3, 1) : data;
    return choices & 128 ? mr_dataset_batch(data, 4) : data;
}

/* The first byte chooses a pipeline. The others flip bits of its first cursor, whose checksum is mended. */
bool fuzz_cursor(const fuzz_input *input)
{
    if (!input->size)
        return false;
    mr_dataset *pipeline = choose_pipeline(input->mr, input->bytes[0]);
    mr_iterator *iterator = mr_iterator_new(pipeline);
    REQUIRE(iterator && !mr_iterator_accepts(iterator, input->bytes, input->size));
    size_t size;
    const void *first = mr_iterator_save(iterator, &size);
    cursor *forged = arena_copy(input->memory, first, size, 1);
    for (size_t i = 0; i < size && i + 1 < input->size; i++)
        ((uint8_t *)forged)[i] ^= input->bytes[i + 1];
    /* A stream is read again up to the cursor, so a far place in an endless one rightly takes long. */
    if (pipeline->is.is_stream && mr_dataset_size(pipeline) == MR_FOREVER)
        forged->slot %= 4 * EXAMPLES;
    forged->checksum = hash_bytes(0, forged, offsetof(cursor, checksum));
    if (mr_iterator_restore(iterator, forged, size) != MR_OK)
        return false;
    uint64_t once = fuzz_read(mr_iterator_next(iterator) ? iterator : NULL);
    mr_iterator_restore(iterator, forged, size);
    REQUIRE(fuzz_read(mr_iterator_next(iterator) ? iterator : NULL) == once);
    return fuzz_succeeded(input);
}

/* The input is an entry as it stands, and then the binary of one whose checksum is right. */
bool fuzz_program_cache(const fuzz_input *input)
{
    const char *name = "00000000000000010000000000000002.kernel";
    const cache_key key = {1, 2};
    fuzz_file(input, name, input->bytes, input->size);
    memory_free(cache_read(input->folder, key).bytes);

    uint64_t checksum = XXH3_64bits_withSeed(input->bytes, input->size, key.low);
    char *entry = arena_allocate(input->memory, input->size + sizeof checksum, 1);
    memcpy(mempcpy(entry, fuzz_text(input), input->size), &checksum, sizeof checksum);
    fuzz_file(input, name, entry, input->size + sizeof checksum);
    kernel_binary binary = cache_read(input->folder, key);
    REQUIRE(binary.size == input->size && (!binary.size || memcmp(binary.bytes, entry, binary.size) == 0));
    memory_free(binary.bytes);
    return binary.size;
}

static bool prepare(const fuzz_input *input, mr_dataset *source, const char *preprocessing)
{
    fuzz_read(mr_iterator_new(mr_dataset_prepare(source, preprocessing)));
    return fuzz_succeeded(input);
}

/* The record is replayed on a table of numbers, on one of text, and on an image. */
bool fuzz_preprocessing(const fuzz_input *input)
{
    static const char numbers[] = "a,b,label\n1,2.5,0\n", words[] = "text,a,label\nthe cat sat,1,yes\n";
    uint8_t pixels[5 * 7 * 3] = {1, 2, 3};
    size_t size;
    const void *image = png_encode(input->memory, &(decoded){pixels, 5, 7, .channels = 3}, &size);
    const char *paths[] = {fuzz_file(input, "numbers.csv", numbers, strlen(numbers)),
                           fuzz_file(input, "words.csv", words, strlen(words)),
                           fuzz_file(input, "image.png", image, size)};
    const char *record = fuzz_text(input);
    bool accepted = false;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        accepted |= prepare(input, mr_dataset_open(input->mr, paths[i], .preprocessing = record), record);
    return accepted;
}
