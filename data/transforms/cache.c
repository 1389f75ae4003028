/* The cache: a dataset's elements, made once and kept in memory or in a file.
 *
 * Either way they are laid out as a signature, the entries, the offset of each and of their end, and a
 * trailer. An entry is a head, then its origin, then each array's head, name and values, all aligned. */
#include "data/iterator/iterator.h"
#include "data/sources/byte_file.h"

#include <stdio.h>
#include <string.h>

static const char signature[16] = "Millrace cache 1";

enum {
    PIECE_ALIGNMENT = 8,
    WRITTEN_AT_ONCE = 1 << 20,
};

typedef struct entry_head {
    uint64_t checksum; /* of the rest of the entry, in a file */
    uint64_t identity;
    uint32_t origin_bytes, array_count;
} entry_head;

typedef struct array_head {
    uint32_t name_bytes;
    uint16_t dtype, rank; /* the sizes follow */
} array_head;

typedef struct trailer {
    uint64_t fingerprint, count, index_checksum;
} trailer;

typedef struct cache {
    char *bytes; /* all of them, or those that are yet to be written to the file */
    size_t size, capacity;
    byte_file *file;
    LIST(uint64_t) offsets;
} cache;

static void destroy(void *settings)
{
    cache *self = settings;
    memory_free(self->bytes);
    byte_file_close(self->file);
}

static size_t aligned(size_t size)
{
    return (size + PIECE_ALIGNMENT - 1) / PIECE_ALIGNMENT * PIECE_ALIGNMENT;
}

typedef struct pieces {
    const char *next;
    size_t left;
} pieces;

/* NULL if the entry is too short. */
static const void *take_piece(pieces *from, size_t size)
{
    if (size > from->left || aligned(size) > from->left)
        return NULL;
    from->next += aligned(size);
    from->left -= aligned(size);
    return from->next - aligned(size);
}

static const char *take_string(pieces *from, size_t size)
{
    const char *string = take_piece(from, size);
    return string && size && !string[size - 1] ? string : NULL;
}

static bool take_array(pieces *from, mr_array *array)
{
    const array_head *head = take_piece(from, sizeof *head);
    const int64_t *dims =
        head && head->rank <= MR_MAX_RANK ? take_piece(from, head->rank * sizeof *dims) : NULL;
    if (!dims || !dtype_is_valid(head->dtype))
        return false;
    *array = (mr_array){
        .name = take_string(from, head->name_bytes), .dtype = head->dtype, .shape.rank = head->rank};
    memcpy(array->shape.dims, dims, head->rank * sizeof *dims);
    array->data = mr_shape_size(array->shape) >= 0 ? take_piece(from, array_bytes(array)) : NULL;
    return array->name && array->data;
}

static bool damaged(error_state *error, const mr_dataset *dataset)
{
    return FAIL(error, MR_INVALID_ARGUMENT, "%s: the cache is damaged; remove it to have it made again",
                dataset->name);
}

/* Returns the head, and leaves `rest` at the origin. */
static const entry_head *read_entry(const mr_dataset *dataset, int64_t index, mr_element *element,
                                    pieces *rest)
{
    const cache *self = dataset->settings;
    size_t offset = self->offsets.items[index];
    size_t size = self->offsets.items[index + 1] - offset;
    char *bytes = self->file ? element_take(element, size, 1) : self->bytes + offset;
    if (!bytes || (self->file && !byte_file_read(element->error, self->file, offset, bytes, size)))
        return NULL;
    *rest = (pieces){bytes, size};
    const entry_head *head = take_piece(rest, sizeof *head);
    if (head &&
        (!self->file || head->checksum == hash_bytes(0, &head->identity, size - sizeof head->checksum)))
        return head;
    damaged(element->error, dataset);
    return NULL;
}

static bool load_entry(const invocation *self, mr_element *element)
{
    const mr_dataset *dataset = self->reader->dataset;
    pieces rest;
    const entry_head *head = read_entry(dataset, self->index, element, &rest);
    bool done = head && take_string(&rest, head->origin_bytes);
    for (uint32_t i = 0; done && i < head->array_count; i++) {
        mr_array array;
        done = take_array(&rest, &array) && element_append(element, &array);
    }
    return done || damaged(element->error, dataset);
}

/* Returns the identity, and writes the origin. */
static uint64_t recall(const mr_dataset *dataset, int64_t index, origin_string *out)
{
    mr_element spare = {.error = &(error_state){0}};
    pieces rest;
    const entry_head *head = read_entry(dataset, index, &spare, &rest);
    const char *text = head ? take_string(&rest, head->origin_bytes) : NULL;
    uint64_t identity = head ? head->identity : 0;
    snprintf(out->text, sizeof out->text, "%s", text ? text : dataset->name);
    scratch_free(&spare.memory);
    return identity;
}

static void describe(const mr_dataset *self, int64_t index, origin_string *out)
{
    recall(self, index, out);
}

static uint64_t identify(const mr_dataset *self, int64_t index)
{
    origin_string unused;
    return recall(self, index, &unused);
}

/* The new one's file lies beside the old, so that both stay valid. */
static mr_dataset *remake(const mr_dataset *self, mr_dataset *input)
{
    bool is_in_memory = strcmp(self->name, self->kind->name) == 0;
    return mr_dataset_cache(input,
                            is_in_memory ? NULL : arena_format(&input->base.memory, "%s.labels", self->name));
}

static const dataset_kind cache_kind = {
    .name = "cache",
    .apply = load_entry,
    .hides_inputs = true,
    .describe = describe,
    .identify = identify,
    .destroy = destroy,
    .remake = remake,
};

static bool put_piece(error_state *error, cache *self, const void *bytes, size_t size)
{
    if (self->size + aligned(size) > self->capacity) {
        char *grown = memory_resize(error, self->bytes, 2, self->size + aligned(size));
        if (!grown)
            return false;
        self->bytes = grown;
        self->capacity = 2 * (self->size + aligned(size));
    }
    if (size)
        memset(mempcpy(self->bytes + self->size, bytes, size), 0, aligned(size) - size);
    self->size += aligned(size);
    return true;
}

static bool put_entry(error_state *error, cache *self, const mr_element *element)
{
    size_t start = self->size;
    const char *from = mr_element_origin(element, 0);
    entry_head head = {0, origin_identity(element->origins[0]), (uint32_t)strlen(from) + 1,
                       (uint32_t)element->count};
    bool done = put_piece(error, self, &head, sizeof head) && put_piece(error, self, from, head.origin_bytes);
    for (const mr_array *array = element->arrays; done && array && array < element->arrays + element->count;
         array++) {
        array_head about = {(uint32_t)strlen(array->name) + 1, (uint16_t)array->dtype,
                            (uint16_t)array->shape.rank};
        done = put_piece(error, self, &about, sizeof about) &&
               put_piece(error, self, array->shape.dims, about.rank * sizeof *array->shape.dims) &&
               put_piece(error, self, array->name, about.name_bytes) &&
               put_piece(error, self, array->data, array_bytes(array));
    }
    if (done) {
        size_t checked = start + sizeof head.checksum;
        head.checksum = hash_bytes(0, self->bytes + checked, self->size - checked);
        memcpy(self->bytes + start, &head, sizeof head);
    }
    return done;
}

/* Leaves the last of the bytes, or without a writer all of them, in the cache. */
static bool fill(mr_dataset *dataset, file_writer *writer)
{
    cache *self = dataset->settings;
    arena *memory = &dataset->base.memory;
    size_t written = 0;
    put_piece(memory->error, self, signature, sizeof signature);
    mr_scope *scope = mr_scope_begin(dataset->base.context);
    mr_iterator *iterator = mr_iterator_new(dataset->inputs.items[0]);
    for (const mr_element *element;
         LIST_PUSH(memory, &self->offsets, written + self->size) && (element = mr_iterator_next(iterator));) {
        if (put_entry(memory->error, self, element) && writer && self->size >= WRITTEN_AT_ONCE &&
            file_writer_append(writer, self->bytes, self->size)) {
            written += self->size;
            self->size = 0;
        }
    }
    mr_scope_end(scope);
    return object_ready(dataset);
}

static bool write_file(mr_dataset *dataset, uint64_t fingerprint)
{
    cache *self = dataset->settings;
    file_writer writer;
    if (!file_writer_open(&writer, dataset_error(dataset), dataset->name))
        return false;
    if (fill(dataset, &writer)) {
        size_t index_bytes = self->offsets.count * sizeof *self->offsets.items;
        trailer end = {fingerprint, self->offsets.count - 1, hash_bytes(0, self->offsets.items, index_bytes)};
        if (file_writer_append(&writer, self->bytes, self->size) &&
            file_writer_append(&writer, self->offsets.items, index_bytes) &&
            file_writer_append(&writer, &end, sizeof end))
            return file_writer_commit(&writer);
    }
    file_writer_abandon(&writer);
    return false;
}

/* Whether the file holds this very dataset. One that is no cache at all is an error, and is left alone. */
static bool read_index(mr_dataset *dataset, uint64_t fingerprint)
{
    cache *self = dataset->settings;
    arena *memory = &dataset->base.memory;
    byte_file *file = self->file = byte_file_open(memory->error, dataset->name, false);
    char head[sizeof signature] = "";
    size_t got;
    if (!file || !byte_file_read_some(memory->error, file, 0, head, sizeof head, &got))
        return false;
    if (got && memcmp(head, signature, sizeof signature - 1) != 0)
        return FAIL(memory->error, MR_INVALID_ARGUMENT, "%s: this file is not a cache; give another path",
                    file->path);
    trailer end;
    if (file->size < sizeof head + sizeof end || memcmp(head, signature, sizeof head) != 0 ||
        !byte_file_read(memory->error, file, file->size - sizeof end, &end, sizeof end) ||
        end.fingerprint != fingerprint || end.count >= (file->size - sizeof end) / sizeof(uint64_t))
        return false;
    size_t index_bytes = (end.count + 1) * sizeof(uint64_t);
    size_t index_offset = file->size - sizeof end - index_bytes;
    if (!arena_reserve(memory, &self->offsets.items, &self->offsets.capacity, end.count + 1,
                       sizeof(uint64_t)) ||
        !byte_file_read(memory->error, file, index_offset, self->offsets.items, index_bytes) ||
        hash_bytes(0, self->offsets.items, index_bytes) != end.index_checksum)
        return false;
    for (size_t i = 0; i <= end.count; i++)
        if (self->offsets.items[i] > (i < end.count ? self->offsets.items[i + 1] : index_offset))
            return false;
    self->offsets.count = end.count + 1;
    return true;
}

/* A cursor holds with or without an incidental transform, but what is kept does not. */
static void note_incidental_transforms(mr_dataset *dataset, const mr_dataset *transform)
{
    if (transform->is_incidental)
        dataset_note_bytes(dataset, &transform->hash, sizeof transform->hash);
    for (size_t i = 0; i < transform->inputs.count; i++)
        note_incidental_transforms(dataset, transform->inputs.items[i]);
}

static void open_file(mr_dataset *dataset)
{
    cache *self = dataset->settings;
    uint64_t fingerprint = random_mix(dataset_fingerprint(dataset, NULL), dataset_stamp(dataset));
    if (file_exists(dataset->name) && read_index(dataset, fingerprint))
        return;
    byte_file_close(self->file);
    self->file = NULL;
    if (object_ready(dataset) && write_file(dataset, fingerprint) && !read_index(dataset, fingerprint))
        damaged(dataset_error(dataset), dataset);
}

mr_dataset *mr_dataset_cache_ex(const mr_dataset_cache_options *options)
{
    mr_dataset_cache_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (mr_dataset_size(given.dataset) == MR_FOREVER)
        return dataset_refuse(given.dataset,
                              "a dataset without end cannot be cached; repeat after the cache");
    mr_dataset *self = transform_new(given.dataset, &cache_kind, NULL, sizeof(cache));
    if (!self)
        return NULL;
    self->name = given.path ? arena_string(&self->base.memory, given.path) : "cache";
    dataset_note(self, "%" PRId64 " %d", self->is.epochs, self->is.has_holes);
    note_incidental_transforms(self, given.dataset);
    if (object_ready(self) && given.path)
        open_file(self);
    else if (object_ready(self))
        fill(self, NULL);
    self->is.size = (int64_t)((cache *)self->settings)->offsets.count - 1;
    self->is.epochs = 1;
    self->is.is_stream = false;
    self->is.has_holes = false;
    self->is.is_shuffled = false;
    self->is.chunk_rows = 0;
    return dataset_finish(self);
}
