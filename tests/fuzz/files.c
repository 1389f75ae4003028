/* Fuzz targets for the files that hold examples. */
#include "core/context/context.h"
#include "core/storage/tfrecord.h"
#include "data/arrays/formats.h"
#include "data/codecs/codec.h"
#include "data/records/records.h"
#include "data/tables/list.h"
#include "tests/fuzz/targets.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

bool fuzz_bmp(const fuzz_input *input)
{
    mr_element element = {.error = &input->mr->error};
    decoded image = {0};
    codec_recognizes(input->bytes, input->size);
    bool done = bmp_decode(&element, input->bytes, input->size, &image);
    REQUIRE(done == fuzz_succeeded(input));
    REQUIRE(!done || (size_t)(image.height * image.width) <= 8 * input->size);
    scratch_free(&element.memory);
    return done;
}

bool fuzz_image(const fuzz_input *input)
{
    bool done = false;
    for (sample_kind samples = SAMPLES_COLORS; samples <= SAMPLES_NUMBERS; samples++) {
        mr_element element = {.error = &input->mr->error};
        decoded image = {.samples = samples};
        done = codec_decode(&element, input->bytes, input->size, &image);
        REQUIRE(done == fuzz_succeeded(input));
        REQUIRE(!done || (image.channels >= 1 && image.channels <= 4));
        scratch_free(&element.memory);
    }
    return done;
}

bool fuzz_exif(const fuzz_input *input)
{
    int orientation = exif_orientation(input->bytes, input->size);
    REQUIRE(orientation >= 0 && orientation <= 8);
    return orientation;
}

static const char *gzip_file(const fuzz_input *input, const char *name, const void *bytes, size_t size)
{
    const char *path = arena_format(input->memory, "%s/%s", input->folder, name);
    remove(path);
    gzFile file = gzopen(path, "wb0");
    REQUIRE(file && gzwrite(file, bytes, (unsigned)size) == (int)size && gzclose(file) == Z_OK);
    return path;
}

/* The bytes must give the same examples when they are inside gzip, whose checksum is then right. */
static bool read_plain_and_packed(const fuzz_input *input, mr_dataset *(*open)(mr_context *, const char *),
                                  const void *bytes, size_t size)
{
    uint64_t plain = fuzz_read(mr_iterator_new(open(input->mr, fuzz_file(input, "plain", bytes, size))));
    bool has_plain = fuzz_succeeded(input);
    uint64_t packed = fuzz_read(mr_iterator_new(open(input->mr, gzip_file(input, "packed", bytes, size))));
    bool has_packed = fuzz_succeeded(input);
    REQUIRE(!has_plain || !has_packed || plain == packed);
    return has_plain;
}

bool fuzz_idx(const fuzz_input *input)
{
    return read_plain_and_packed(input, mr_dataset_idx, input->bytes, input->size);
}

bool fuzz_npy(const fuzz_input *input)
{
    return read_plain_and_packed(input, npy_source, input->bytes, input->size);
}

/* Gives each record the right checksums. One that claims more than the file has gets only the first. */
static void mend_records(uint8_t *bytes, size_t size)
{
    const size_t framing = TFRECORD_HEADER_BYTES + TFRECORD_CHECKSUM_BYTES;
    for (size_t offset = 0; offset + TFRECORD_HEADER_BYTES <= size;) {
        size_t length = read_unsigned(bytes + offset, TFRECORD_LENGTH_BYTES, false);
        tfrecord_append_checksum(NULL, bytes + offset, TFRECORD_LENGTH_BYTES);
        if (length > size || offset + framing + length > size)
            return;
        tfrecord_append_checksum(NULL, bytes + offset + TFRECORD_HEADER_BYTES, length);
        offset += framing + length;
    }
}

static mr_dataset *open_columns(mr_context *mr, const char *path)
{
    return records_source(
        &(records_request){.table.columns = {.context = mr, .path = path, .columns = true}});
}

bool fuzz_tfrecord(const fuzz_input *input)
{
    uint8_t *bytes = (uint8_t *)fuzz_text(input);
    mend_records(bytes, input->size);
    size_t size;
    const uint8_t *first = tfrecord_unwrap(NULL, bytes, input->size, &size);
    REQUIRE(!first || first + size < bytes + input->size);
    bool has_columns = read_plain_and_packed(input, open_columns, bytes, input->size);
    return read_plain_and_packed(input, mr_dataset_tfrecord, bytes, input->size) || has_columns;
}

/* Skipping makes the rows after a bad one count, and splitting parses each in another way. */
static bool read_table(const fuzz_input *input, mr_dataset *table)
{
    fuzz_read(mr_iterator_new(mr_dataset_skip_bad(mr_dataset_split(table, 0.1))));
    return fuzz_succeeded(input);
}

/* The first byte chooses the options. What was learned of a table must serve to read it again. */
bool fuzz_columns(const fuzz_input *input)
{
    if (!input->size)
        return false;
    uint8_t choices = input->bytes[0];
    const char *label = choices & 2 ? "1" : NULL;
    const char *path =
        fuzz_file(input, choices & 1 ? "table.jsonl" : "table.csv", input->bytes + 1, input->size - 1);
    mr_dataset *rows =
        mr_dataset_open(input->mr, path, .columns = true, .no_header = choices & 2, .label = label,
                        .is_series = choices & 4, .series = choices & 8 ? "shop" : NULL);
    mr_dataset *data = mr_dataset_prepare(rows, .window = choices & 12 ? 2 : 0);
    const char *steps = mr_dataset_preprocessing(data);
    uint64_t first = fuzz_read(mr_iterator_new(mr_dataset_skip_bad(data)));
    if (!fuzz_succeeded(input))
        return false;
    mr_dataset *same = mr_dataset_open(input->mr, path, .label = label, .preprocessing = steps);
    uint64_t again = fuzz_read(mr_iterator_new(mr_dataset_skip_bad(mr_dataset_prepare(same, steps))));
    /* The names that are now known may bring out another header. */
    REQUIRE(!fuzz_succeeded(input) || again == first || mr_dataset_size(same) != mr_dataset_size(rows));
    return true;
}

bool fuzz_table(const fuzz_input *input)
{
    const char *path = fuzz_file(input, "table.csv", input->bytes, input->size);
    if (input->size && input->bytes[0] == 'a')
        return read_table(input, mr_dataset_table(input->mr, path, MR_NAMES("a", "b"), "text", "y"));
    const char *encoding = input->size && input->bytes[0] == 'w' ? "windows-1252" : NULL;
    return read_table(input, mr_dataset_table(input->mr, path, .encoding = encoding));
}

/* No example is read, since that would open whichever paths the fuzzer has made up. */
bool fuzz_list(const fuzz_input *input)
{
    const char *path = fuzz_file(input, "list.csv", input->bytes, input->size);
    const char *label = input->size && input->bytes[0] == 'y' ? "y" : NULL;
    mr_dataset *list =
        list_source(&(mr_dataset_open_options){.context = input->mr, .path = path, .label = label});
    REQUIRE(!list || mr_dataset_size(list) > 0);
    return fuzz_succeeded(input);
}
