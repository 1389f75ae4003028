/* TFRecord files of tf.train.Example as a source. Plain ones are indexed, and gzip ones are a stream. */
#include "data/sources/tfrecord.h"

#include "core/context/context.h"
#include "core/storage/tfrecord.h"
#include "data/codecs/codec.h"
#include "data/engine/names.h"
#include "data/engine/reader.h"
#include "data/sources/byte_file.h"

#include "data/example.pb-c.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_RECORD = 1 << 30,
    RECORD_BITS = 40, /* of an example's index; the shard's number lies above them */
};

typedef struct shard {
    const char *path;
    int64_t first_slot;
    LIST(size_t) offsets;
} shard;

typedef struct records {
    shard *shards;
    size_t count;
    tfrecord_tables tables;
} records;

bool tfrecord_has_signature(const void *head, size_t size)
{
    return size >= TFRECORD_HEADER_BYTES && tfrecord_has_checksum(NULL, head, TFRECORD_LENGTH_BYTES);
}

/* A record's length can look like gzip's signature, so a plain file is tried first. */
static byte_file *open_shard(error_state *error, const char *path)
{
    uint8_t head[TFRECORD_HEADER_BYTES];
    size_t got;
    byte_file *file = byte_file_open(error, path, false);
    if (file && byte_file_read_some(error, file, 0, head, sizeof head, &got) &&
        tfrecord_has_signature(head, got))
        return file;
    byte_file_close(file);
    return error->code ? NULL : byte_file_open(error, path, true);
}

/* The size of a record's data with its checksum. 0 at the end of the file, and on failure. */
static size_t read_header(error_state *error, byte_file *file, size_t offset)
{
    uint8_t header[TFRECORD_HEADER_BYTES];
    size_t got;
    if (!byte_file_read_some(error, file, offset, header, sizeof header, &got) || !got)
        return 0;
    if (got < sizeof header)
        return byte_file_truncated(error, file);
    size_t length = read_unsigned(header, TFRECORD_LENGTH_BYTES, false);
    if (!tfrecord_has_signature(header, got) || length > LARGEST_RECORD)
        return FAIL(error, MR_BAD_DATA,
                    "%s: byte %zu does not start a TFRecord of at most 1 GiB; fetch the file again",
                    file->path, offset);
    if (length + TFRECORD_CHECKSUM_BYTES > file->size - offset - TFRECORD_HEADER_BYTES)
        return byte_file_truncated(error, file);
    return length + TFRECORD_CHECKSUM_BYTES;
}

/* Adds the record as "x" and moves the offset past it. False at the end of the file, and on failure. */
static bool read_record(byte_file *file, size_t *offset, mr_element *element)
{
    size_t size = read_header(element->error, file, *offset);
    void *bytes = size ? element_add(element, "x", MR_BYTES, MR_SHAPE((int64_t)size)) : NULL;
    *offset += TFRECORD_HEADER_BYTES + size;
    return bytes && byte_file_read(element->error, file, *offset - size, bytes, size);
}

static void *take_for_parser(void *element, size_t size)
{
    return element_take(element, size, 1);
}

static void leave_to_element(void *element, void *memory)
{
    (void)element;
    (void)memory;
}

static const Wire__Value *find_feature(const Wire__Example *example, const char *name, const char *other_name)
{
    for (size_t i = 0; example->list && i < example->list->n_features; i++)
        if (strcmp(example->list->features[i]->name, name) == 0)
            return example->list->features[i]->value;
    return other_name ? find_feature(example, other_name, NULL) : NULL;
}

static bool parse_record(const invocation *self, mr_element *element)
{
    mr_array *x = &element->arrays[element->count - 1];
    size_t size = array_bytes(x) - TFRECORD_CHECKSUM_BYTES;
    if (!tfrecord_has_checksum(&((const records *)self->settings)->tables, x->data, size))
        return FAIL(element->error, MR_BAD_DATA,
                    "the record is damaged, as its checksum shows; fetch the file again");
    ProtobufCAllocator allocator = {take_for_parser, leave_to_element, element};
    const Wire__Example *example = wire__example__unpack(&allocator, size, x->data);
    const Wire__Value *image = example ? find_feature(example, "image/encoded", "image") : NULL;
    if (!image || !image->strings || image->strings->n_values != 1)
        return FAIL(
            element->error, MR_BAD_DATA,
            "the record is not a tf.train.Example with one encoded image as \"image/encoded\" or \"image\"");
    const ProtobufCBinaryData *encoded = image->strings->values;
    *x = (mr_array){"x", MR_BYTES, MR_SHAPE((int64_t)encoded->len), encoded->len ? encoded->data : x->data};
    const Wire__Value *label = find_feature(example, "image/class/label", "label");
    if (label && (!label->integers || label->integers->n_values != 1))
        return FAIL(element->error, MR_BAD_DATA, "the record's label is not one whole number");
    return !label || element_add_label(element, label->integers->values[0]);
}

static const shard *shard_of(const records *all, int64_t index, int64_t *record)
{
    *record = index & (((int64_t)1 << RECORD_BITS) - 1);
    return &all->shards[index >> RECORD_BITS];
}

static bool fetch_indexed(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    const records *all = self->dataset->settings;
    size_t number = 0;
    for (size_t after = all->count; after - number > 1;) {
        size_t middle = (number + after) / 2;
        *(all->shards[middle].first_slot <= slot ? &number : &after) = middle;
    }
    reader_issue(self, epoch, (int64_t)number << RECORD_BITS | (slot - all->shards[number].first_slot), out);
    return reader_add_invocation(self, out) != NULL;
}

static bool load_indexed(const invocation *self, mr_element *element)
{
    int64_t record;
    const shard *from = shard_of(self->settings, self->index, &record);
    size_t offset = from->offsets.items[record];
    byte_file *file = byte_file_open(element->error, from->path, false);
    bool done = file && (read_record(file, &offset, element) || byte_file_truncated(element->error, file));
    byte_file_close(file);
    return done && parse_record(self, element);
}

typedef struct position {
    byte_file *file;
    size_t shard, offset;
    int64_t record;
} position;

static void close_shard(reader *self)
{
    position *at = self->state;
    byte_file_close(at->file);
    *at = (position){.shard = at->shard};
}

static bool next_streamed(reader *self, element_plan *out)
{
    const records *all = self->dataset->settings;
    position *at = self->state;
    if (self->position == 0) {
        close_shard(self);
        at->shard = 0;
    }
    for (; at->shard < all->count && !reader_failed(self); close_shard(self), at->shard++) {
        at->file = at->file ? at->file : open_shard(self->how.error, all->shards[at->shard].path);
        if (at->file && read_record(at->file, &at->offset, &out->payload)) {
            reader_issue(self, self->epoch, (int64_t)at->shard << RECORD_BITS | at->record++, out);
            return reader_add_invocation(self, out) != NULL;
        }
    }
    return false;
}

static void describe(const mr_dataset *self, int64_t index, origin_string *out)
{
    int64_t record;
    const shard *from = shard_of(self->settings, index, &record);
    snprintf(out->text, sizeof out->text, "%s record %" PRId64, from->path, record);
}

static uint64_t identify(const mr_dataset *self, int64_t index)
{
    int64_t record;
    const shard *from = shard_of(self->settings, index, &record);
    return hash_string((uint64_t)record, basename(from->path));
}

static const dataset_kind indexed_kind = {
    .name = "read",
    .apply = load_indexed,
    .fetch = fetch_indexed,
    .describe = describe,
    .identify = identify,
};
static const dataset_kind stream_kind = {
    .name = "read",
    .apply = parse_record,
    .next = next_streamed,
    .state_size = sizeof(position),
    .close = close_shard,
    .describe = describe,
    .identify = identify,
};

static void index_shard(mr_dataset *self, shard *each)
{
    error_state *error = dataset_error(self);
    byte_file *file = open_shard(error, each->path);
    if (!file)
        return;
    dataset_add_file(self, each->path);
    self->is.is_stream |= file->is_compressed;
    size_t offset = 0;
    for (size_t size; !self->is.is_stream && (size = read_header(error, file, offset));
         offset += TFRECORD_HEADER_BYTES + size)
        if (!LIST_PUSH(&self->base.memory, &each->offsets, offset))
            break;
    each->first_slot = self->is.size;
    self->is.size += (int64_t)each->offsets.count;
    byte_file_close(file);

    /* Either kind of file ends with a checksum of its last contents. */
    uint8_t end[8] = {0};
    size_t got;
    file = byte_file_open(error, each->path, false);
    if (file && byte_file_read_some(error, file, file->size - sizeof end, end, sizeof end, &got))
        dataset_note(self, "%s %zu %" PRIu64, basename(each->path), file->size,
                     read_unsigned(end, sizeof end, false));
    byte_file_close(file);
}

static bool find_shards(mr_dataset *self, const char *pattern)
{
    records *all = self->settings;
    glob_t found = {0};
    if (!file_exists(pattern))
        glob(pattern, GLOB_NOSORT, NULL, &found);
    if (found.gl_pathc)
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, names_compare);
    size_t count =
        found.gl_pathc ? found.gl_pathc : 1; /* opening the pattern itself then tells what is wrong */
    all->shards = arena_allocate(&self->base.memory, count, sizeof *all->shards);
    for (; all->shards && all->count < count; all->count++)
        all->shards[all->count].path =
            arena_string(&self->base.memory, found.gl_pathc ? found.gl_pathv[all->count] : pattern);
    globfree(&found);
    return object_ready(self);
}

mr_dataset *mr_dataset_tfrecord(mr_context *mr, const char *pattern)
{
    mr_dataset *self = source_new(mr, &indexed_kind, pattern, NULL, sizeof(records));
    if (!self || !find_shards(self, pattern))
        return NULL;
    records *all = self->settings;
    tfrecord_fill_tables(&all->tables);
    self->is.size = 0;
    self->is.content = CONTENT_IMAGES;
    for (size_t i = 0; i < all->count && object_ready(self); i++)
        index_shard(self, &all->shards[i]);
    if (self->is.is_stream) {
        self->kind = &stream_kind;
        self->is.size = MR_UNKNOWN;
    }
    if (!self->is.size)
        error_set(&mr->error, MR_BAD_DATA, "%s: the file is empty; fetch it again", pattern);
    return dataset_finish(self);
}
