/* Iterators: reading a dataset, and stopping and continuing at any element. */
#include "data/iterator/iterator.h"

#include "core/base/text/text.h"
#include "data/iterator/batch.h"
#include "data/iterator/passes.h"

#include <string.h>

#define CURSOR_MAGIC "MRIN"
enum {
    CURSOR_VERSION = 1, /* also stands for the formulas that order examples and key their random draws */
    SAMPLED_EXAMPLES = 32,
};
#define MOST_COUNTED ((int64_t)1 << 56) /* in a cursor, so that arithmetic on it cannot overflow */

/* The batch transform that only a tail follows, or NULL. */
static const mr_dataset *last_batch(const mr_dataset *transform)
{
    for (; transform->inputs.count == 1 && !transform->is.has_holes; transform = transform->inputs.items[0]) {
        if (batch_options(transform))
            return transform;
        if (transform->kind->fetch || transform->kind->next || transform->kind->hides_inputs)
            break;
    }
    return NULL;
}

uint64_t dataset_identity(const mr_dataset *dataset)
{
    return dataset_fingerprint(dataset, last_batch(dataset));
}

uint64_t dataset_content_identity(mr_dataset *dataset)
{
    uint64_t hash = dataset_identity(dataset);
    if (!dataset_calls_program(dataset) || dataset_live_source(dataset))
        return hash;
    const mr_dataset *batch = last_batch(dataset);
    mr_scope *scope = mr_scope_begin(dataset->base.context);
    mr_iterator *iterator = iterator_new(
        &(mr_iterator_new_options){.dataset = batch ? batch->inputs.items[0] : dataset, .epochs = 1},
        (reading){.is_quiet = true, .prefetch = -1});
    const mr_element *element;
    for (int i = 0; i < SAMPLED_EXAMPLES && (element = mr_iterator_next(iterator)); i++)
        for (int j = 0; j < element->count; j++)
            hash = hash_bytes(hash, element->arrays[j].data, array_bytes(&element->arrays[j]));
    mr_scope_end(scope);
    return hash;
}

static int64_t visible_size(const mr_dataset *dataset)
{
    return dataset->is.has_holes && dataset->is.size > 0 ? MR_UNKNOWN : dataset->is.size;
}

int64_t mr_dataset_size(const mr_dataset *dataset)
{
    return object_ready(dataset) ? size_times(visible_size(dataset), dataset->is.epochs) : MR_UNKNOWN;
}

int64_t mr_dataset_batch_size(const mr_dataset *dataset)
{
    const mr_dataset *batch = object_ready(dataset) ? last_batch(dataset) : NULL;
    return batch ? batch_options(batch)->batch_size : 0;
}

int64_t mr_dataset_epoch_size(const mr_dataset *dataset)
{
    if (!object_ready(dataset))
        return MR_UNKNOWN;
    const mr_dataset *batch = last_batch(dataset);
    if (!batch || batch->inputs.items[0]->is.epochs == 1)
        return visible_size(dataset);
    int64_t examples = visible_size(batch->inputs.items[0]);
    return examples > 0 ? (examples - 1) / batch_options(batch)->batch_size + 1 : examples;
}

static void destroy(void *handle)
{
    mr_iterator *self = handle;
    reader_close(self->tail);
    collector_close(&self->single);
}

static bool open_readers(mr_iterator *self, const mr_dataset *batch, reading how)
{
    if (!batch) {
        self->collector = &self->single;
        return collector_open(&self->single, self->dataset, how, NULL);
    }
    self->tail = reader_open(self->dataset, how);
    const reader *transform = self->tail;
    while (transform && transform->dataset != batch)
        transform = transform->inputs[0];
    self->collector = transform ? batch_collector(transform) : NULL;
    return transform != NULL;
}

static const char *const *copy_names(arena *memory, const char *const *names)
{
    size_t count = text_count(names);
    const char **copies = arena_allocate(memory, count + 1, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = arena_string(memory, names[i]);
    return copies;
}

void iterator_go_to_cursor(mr_iterator *self)
{
    collector_seek(self->collector, (slot_position){self->now.epoch, self->now.slot}, self->end_epoch);
    self->collector->skipped = self->now.skipped;
}

mr_iterator *iterator_new(const mr_iterator_new_options *options, reading how)
{
    mr_dataset *dataset = options->dataset;
    const mr_dataset *batch = last_batch(dataset);
    const mr_dataset *body = batch ? batch->inputs.items[0] : dataset;
    if (options->epochs < 0 && options->epochs != MR_FOREVER)
        dataset_refuse(dataset, "epochs must be positive or MR_FOREVER, not %" PRId64, options->epochs);
    if (options->epochs > 0 && body->is.size == MR_FOREVER)
        dataset_refuse(dataset, "epochs cannot be counted, because this dataset's first never ends; "
                                "repeat after take, skip, zip, concatenate and interleave, or count steps");
    mr_iterator *self = object_new(dataset->base.context, sizeof *self, destroy);
    if (!self || !object_hold(self, dataset))
        return NULL;
    arena *memory = &self->base.memory;
    self->dataset = dataset;
    self->class_names = dataset->is.class_names;
    if (options->class_names && options->class_names[0])
        self->class_names = copy_names(memory, options->class_names);
    how.context = self->base.context;
    how.memory = memory;
    how.error = memory->error;
    how.class_names = self->class_names;
    how.names_of_numbers =
        dataset->is.class_names && !dataset->is.has_unnamed_part ? NULL : self->class_names;
    how.profile = options->profile ? &self->profile : NULL;
    if (!object_ready(self) || !open_readers(self, batch, how) || !object_ready(self))
        return NULL;
    self->pass_epochs = batch ? size_times(body->is.epochs, dataset->is.epochs) : dataset->is.epochs;
    self->end_epoch = options->epochs ? options->epochs : self->pass_epochs;
    self->now = (cursor){.version = CURSOR_VERSION, .fingerprint = dataset_identity(dataset)};
    memcpy(self->now.magic, CURSOR_MAGIC, sizeof self->now.magic);
    iterator_go_to_cursor(self);
    return self;
}

mr_iterator *mr_iterator_new_ex(const mr_iterator_new_options *options)
{
    mr_iterator_new_options given;
    return OPTIONS_READ(&given, options) ? iterator_new(&given, (reading){0}) : NULL;
}

void iterator_share(mr_iterator *self, batch_share own)
{
    const mr_dataset_batch_options *batching = &self->collector->batching;
    prefetcher_share(self->collector->prefetcher, own, batching->drop_remainder ? batching->batch_size : 1);
}

uint64_t iterator_place(const mr_iterator *self)
{
    int64_t place[] = {self->now.epoch, self->now.slot, self->collector->batching.batch_size};
    return hash_bytes(self->now.fingerprint, place, sizeof place);
}

static bool apply_tail(const reader *transform, collector *from)
{
    const mr_dataset *dataset = transform->dataset;
    if (batch_options(dataset))
        return true;
    invocation next = {transform, dataset->settings, dataset->name,
                       .key = random_mix(transform->key, from->ticket)};
    return apply_tail(transform->inputs[0], from) &&
           (!dataset->kind->apply || invocation_apply(&next, &from->element));
}

const mr_element *mr_iterator_next(mr_iterator *iterator)
{
    if (!object_ready(iterator))
        return NULL;
    collector *from = iterator->collector;
    bool has_element = collector_next(from, iterator->base.memory.error);
    if (has_element && from->element.rows && iterator->tail && apply_tail(iterator->tail, from))
        element_materialize(&from->element);
    if (!object_ready(iterator)) {
        iterator_go_to_cursor(iterator);
        return NULL;
    }
    iterator->now.epoch = from->after.epoch;
    iterator->now.slot = from->after.slot;
    iterator->now.skipped = from->skipped;
    return has_element ? &from->element : NULL;
}

static uint64_t checksum(const cursor *place)
{
    return hash_bytes(0, place, offsetof(cursor, checksum));
}

const void *mr_iterator_save(mr_iterator *iterator, size_t *size)
{
    if (size)
        *size = iterator ? sizeof iterator->saved : 0;
    if (!iterator)
        return NULL;
    iterator->saved = iterator->now;
    iterator->saved.checksum = checksum(&iterator->saved);
    return &iterator->saved;
}

/* Why a cursor is not for the dataset with this identity, or NULL. */
static const char *read_cursor(uint64_t identity, const void *bytes, size_t size, cursor *place)
{
    if (!bytes || size != sizeof *place)
        return "is damaged, or from another version of Millrace";
    memcpy(place, bytes, size);
    uint64_t counts = (uint64_t)(place->epoch | place->slot | place->skipped);
    if (memcmp(place->magic, CURSOR_MAGIC, sizeof place->magic) != 0 || place->checksum != checksum(place) ||
        counts >= MOST_COUNTED)
        return "is damaged";
    if (place->version != CURSOR_VERSION)
        return "is from another version of Millrace";
    return place->fingerprint == identity ? NULL : "belongs to other data, stages or seeds";
}

bool dataset_accepts_cursor(const mr_dataset *dataset, const void *saved, size_t size)
{
    cursor place;
    return !read_cursor(dataset_identity(dataset), saved, size, &place);
}

bool mr_iterator_accepts(const mr_iterator *iterator, const void *saved, size_t size)
{
    cursor place;
    return iterator && !read_cursor(iterator->now.fingerprint, saved, size, &place);
}

mr_status mr_iterator_restore(mr_iterator *iterator, const void *saved, size_t size)
{
    if (!object_ready(iterator))
        return object_status(iterator);
    cursor place;
    const char *fault = read_cursor(iterator->now.fingerprint, saved, size, &place);
    if (fault) {
        error_set(iterator->base.memory.error, MR_BAD_DATA, "the cursor %s; start the input afresh", fault);
        return MR_BAD_DATA;
    }
    const mr_dataset *source = dataset_live_source(iterator->dataset);
    if (source && source->is_live) /* reading up to the slot would throw new examples away */
        place.slot = place.epoch == iterator->now.epoch ? iterator->now.slot : 0;
    iterator->now = place;
    iterator_go_to_cursor(iterator);
    return MR_OK;
}

int64_t mr_iterator_skipped(const mr_iterator *iterator)
{
    return iterator ? iterator->now.skipped : 0;
}

const char *mr_iterator_stage(const mr_iterator *iterator, size_t index, double *seconds)
{
    if (!iterator || index >= iterator->profile.count)
        return NULL;
    return stopwatch_read(iterator->profile.items[index], seconds ? seconds : &(double){0});
}

static void keep_first(mr_dataset *dataset, const mr_element *element)
{
    mr_element *first = &dataset->first;
    first->error = dataset_error(dataset);
    element_reset(first);
    size_t origin_bytes = (size_t)element->rows * sizeof *element->origins;
    first->origins = scratch_copy(first->error, &first->memory, element->origins, origin_bytes);
    first->rows = first->origins && element_append_copies(first, element) ? element->rows : 0;
}

const mr_element *mr_dataset_peek(mr_dataset *dataset)
{
    if (!object_ready(dataset))
        return NULL;
    if (!dataset->first.rows) {
        mr_scope *scope = mr_scope_begin(dataset->base.context);
        reading how = {.is_quiet = true, .prefetch = -1};
        const mr_element *element =
            mr_iterator_next(iterator_new(&(mr_iterator_new_options){.dataset = dataset}, how));
        if (element)
            keep_first(dataset, element);
        mr_scope_end(scope);
    }
    return dataset->first.rows ? &dataset->first : NULL;
}
