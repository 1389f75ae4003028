/* TFRecord files, whatever their records hold. */
#include "data/sources/tfrecord.h"

#include "data/codecs/codec.h"
#include "data/engine/names.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_RECORD = 1 << 30,
    MOST_KEPT_FILES = 16,
    RECORD_BITS = 40, /* of an example's index; the shard's number lies above them */
};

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

const uint8_t *tfrecord_take(const tfrecord_files *files, mr_element *element, size_t *size)
{
    const mr_array *record = &element->arrays[--element->count];
    *size = array_bytes(record) - TFRECORD_CHECKSUM_BYTES;
    if (tfrecord_has_checksum(&files->tables, record->data, *size))
        return record->data;
    error_set(element->error, MR_BAD_DATA,
              "the record is damaged, as its checksum shows; fetch the file again");
    return NULL;
}

size_t tfrecord_shard_of(int64_t index)
{
    return (size_t)(index >> RECORD_BITS);
}

int64_t tfrecord_number_of(int64_t index)
{
    return index & (((int64_t)1 << RECORD_BITS) - 1);
}

int64_t tfrecord_index_of(const tfrecord_files *files, int64_t slot)
{
    size_t shard = 0;
    for (size_t after = files->count; after - shard > 1;) {
        size_t middle = (shard + after) / 2;
        *(files->shards[middle].first_slot <= slot ? &shard : &after) = middle;
    }
    return (int64_t)shard << RECORD_BITS | (slot - files->shards[shard].first_slot);
}

bool tfrecord_read(const tfrecord_files *files, int64_t index, mr_element *element)
{
    const tfrecord_shard *from = &files->shards[tfrecord_shard_of(index)];
    size_t offset = from->offsets.items[tfrecord_number_of(index)];
    byte_file *file = from->kept ? from->kept : byte_file_open(element->error, from->path, false);
    bool done = file && (read_record(file, &offset, element) || byte_file_truncated(element->error, file));
    if (!from->kept)
        byte_file_close(file);
    return done;
}

bool tfrecord_keep(error_state *error, tfrecord_files *files)
{
    for (size_t i = 0; i < files->count && i < MOST_KEPT_FILES && !error->code; i++)
        files->shards[i].kept = byte_file_open(error, files->shards[i].path, false);
    return !error->code && (files->count > 1 || byte_file_keep(error, files->shards->kept));
}

void tfrecord_close(tfrecord_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        byte_file_close(files->shards[i].kept);
}

static void go_to_shard(tfrecord_cursor *at, size_t shard)
{
    byte_file_close(at->file);
    *at = (tfrecord_cursor){.shard = shard};
}

void tfrecord_rewind(tfrecord_cursor *at)
{
    go_to_shard(at, 0);
}

int64_t tfrecord_next(const tfrecord_files *files, tfrecord_cursor *at, mr_element *element)
{
    for (; at->shard < files->count && !element->error->code; go_to_shard(at, at->shard + 1)) {
        at->file = at->file ? at->file : open_shard(element->error, files->shards[at->shard].path);
        if (at->file && read_record(at->file, &at->offset, element))
            return (int64_t)at->shard << RECORD_BITS | at->number++;
    }
    return -1;
}

static void index_shard(mr_dataset *self, tfrecord_shard *each)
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

static bool find_shards(mr_dataset *self, tfrecord_files *all)
{
    const char *pattern = self->name;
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

bool tfrecord_open(mr_dataset *source, tfrecord_files *files)
{
    if (!find_shards(source, files))
        return false;
    tfrecord_fill_tables(&files->tables);
    source->is.size = 0;
    for (size_t i = 0; i < files->count && object_ready(source); i++)
        index_shard(source, &files->shards[i]);
    if (source->is.is_stream)
        source->is.size = MR_UNKNOWN;
    if (!source->is.size)
        error_set(dataset_error(source), MR_BAD_DATA, "%s: the file is empty; fetch it again", source->name);
    return object_ready(source);
}
