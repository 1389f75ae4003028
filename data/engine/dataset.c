/* Dataset handles: making them, and what can be told about one without reading it. */
#include "data/engine/dataset.h"

#include "core/base/text/text.h"
#include "core/context/context.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

enum {
    MOST_TRANSFORMS = 4096, /* readers recurse through them */
    MOST_CLASSES = 1 << 24,
};

static void destroy(void *handle)
{
    mr_dataset *self = handle;
    if (self->settings && self->kind->destroy)
        self->kind->destroy(self->settings);
    scratch_free(&self->first.memory);
}

static mr_dataset *dataset_new(mr_context *mr, const dataset_kind *kind, const void *settings, size_t size)
{
    mr_dataset *self = object_new(mr, sizeof *self, destroy);
    if (!self)
        return NULL;
    arena *memory = &self->base.memory;
    self->kind = kind;
    self->settings = settings ? arena_copy(memory, settings, 1, size) : arena_allocate(memory, 1, size + 1);
    self->transform_count = 1;
    self->hash = hash_string(0, kind->name);
    return dataset_finish(self);
}

mr_dataset *source_new(mr_context *mr, const dataset_kind *kind, const char *name, const void *settings,
                       size_t size)
{
    if (!name)
        return dataset_refuse(mr, "a source needs a path, and it is NULL");
    mr_dataset *self = dataset_new(mr, kind, settings, size);
    if (!self)
        return NULL;
    self->name = arena_string(&self->base.memory, name);
    self->is = (traits){.size = MR_UNKNOWN, .epochs = 1};
    return dataset_finish(self);
}

mr_dataset *transform_new(mr_dataset *input, const dataset_kind *kind, const void *settings, size_t size)
{
    mr_dataset *self = input ? dataset_new(input->base.context, kind, settings, size) : NULL;
    if (!self)
        return NULL;
    self->is = input->is;
    dataset_add_input(self, input);
    return dataset_finish(self);
}

mr_dataset *array_transform_new(mr_dataset *input, const dataset_kind *kind, const char *name,
                                const void *settings, size_t size)
{
    mr_dataset *self = transform_new(input, kind, settings, size);
    if (!self)
        return NULL;
    self->name = arena_string(&self->base.memory, name ? name : "x");
    dataset_note(self, "%s", name ? name : "x");
    return dataset_finish(self);
}

static void destroy_copy(void *handle)
{
    scratch_free(&((mr_dataset *)handle)->first.memory);
}

mr_dataset *dataset_copy(mr_dataset *transform)
{
    mr_dataset *copy = object_new(transform->base.context, sizeof *copy, destroy_copy);
    if (!copy || !object_hold(copy, transform))
        return NULL;
    object base = copy->base;
    *copy = *transform;
    copy->base = base;
    copy->first = (mr_element){0};
    copy->preprocessing = NULL;
    copy->inputs.capacity = transform->inputs.count;
    copy->inputs.items = arena_copy(&copy->base.memory, transform->inputs.items, transform->inputs.count,
                                    sizeof(mr_dataset *));
    return dataset_finish(copy);
}

void dataset_add_input(mr_dataset *self, mr_dataset *input)
{
    if (!object_ready(self) || !object_hold(self, input) ||
        !LIST_PUSH(&self->base.memory, &self->inputs, input))
        return;
    self->transform_count += input->transform_count;
    if (self->transform_count > MOST_TRANSFORMS)
        error_set(dataset_error(self), MR_UNSUPPORTED, "a pipeline may have at most %d stages",
                  MOST_TRANSFORMS);
}

void dataset_note(mr_dataset *self, const char *format, ...)
{
    if (!self)
        return;
    text note = {.memory = &self->base.memory};
    va_list arguments;
    va_start(arguments, format);
    text_append_list(&note, format, arguments);
    va_end(arguments);
    self->hash = hash_string(self->hash, text_string(&note));
}

void dataset_note_bytes(mr_dataset *self, const void *bytes, size_t size)
{
    if (self)
        self->hash = hash_bytes(self->hash, bytes, size);
}

void dataset_note_borrowed(mr_dataset *self, void (*function)(void), const void *data)
{
    if (!self)
        return;
    self->borrowed = hash_bytes(hash_bytes(self->borrowed, &function, sizeof function), &data, sizeof data);
    self->calls_program |= function != NULL;
}

bool dataset_holds(const mr_dataset *self, bool (*test)(const mr_dataset *))
{
    bool holds = test(self);
    for (size_t i = 0; !holds && i < self->inputs.count; i++)
        holds = dataset_holds(self->inputs.items[i], test);
    return holds;
}

static bool calls_program(const mr_dataset *transform)
{
    return transform->calls_program;
}

bool dataset_calls_program(const mr_dataset *self)
{
    return dataset_holds(self, calls_program);
}

static bool is_users_map(const mr_dataset *transform)
{
    return transform->kind->is_users_map;
}

bool dataset_has_maps(const mr_dataset *self)
{
    return dataset_holds(self, is_users_map);
}

const mr_dataset *dataset_first_source(const mr_dataset *self)
{
    while (self->inputs.count)
        self = self->inputs.items[0];
    return self;
}

const mr_dataset *dataset_live_source(const mr_dataset *self)
{
    const mr_dataset *found = self->kind->may_be_live ? self : NULL;
    for (size_t i = 0; !found && !dataset_is_source(self) && i < self->inputs.count; i++)
        found = dataset_live_source(self->inputs.items[i]);
    return found;
}

void dataset_randomize(mr_dataset *self, uint64_t seed)
{
    if (!self)
        return;
    uint64_t shared = random_mix(self->base.context->seed, RANDOM_FOR_INPUT);
    self->has_own_seed = seed != 0;
    self->key =
        seed ? hash_string(seed, self->kind->name) : random_mix(shared, (uint64_t)self->is.random_transforms);
    self->is.random_transforms++;
    dataset_note_bytes(self, &self->key, sizeof self->key);
}

void dataset_set_classes(mr_dataset *self, const char *const *names, int64_t count)
{
    if (!self || !names)
        return;
    if (count == MR_UNKNOWN)
        for (count = 0; names[count];)
            count++;
    if (count > MOST_CLASSES) {
        error_set(dataset_error(self), MR_UNSUPPORTED, "%" PRId64 " classes are over the limit of %d", count,
                  MOST_CLASSES);
        return;
    }
    const char **copies = arena_allocate(&self->base.memory, (size_t)count + 1, sizeof *copies);
    if (!copies || !count)
        return;
    for (int64_t i = 0; i < count; i++) {
        copies[i] = arena_string(&self->base.memory, names[i]);
        self->hash = hash_string(self->hash, names[i]);
    }
    self->is.class_names = copies;
    self->is.class_count = (int)count;
}

mr_dataset *dataset_finish(mr_dataset *self)
{
    return object_ready(self) ? self : NULL;
}

mr_dataset *dataset_refuse(void *handle, const char *format, ...)
{
    const object *self = handle;
    if (!self)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(&self->context->error, MR_INVALID_ARGUMENT, format, arguments);
    va_end(arguments);
    return NULL;
}

/* Such a transform neither moves nor changes an example, so a cursor holds with or without it. */
static bool is_transparent(const mr_dataset *self)
{
    return self->is_incidental || (!self->kind->apply && !self->kind->fetch && !self->kind->next);
}

uint64_t dataset_fingerprint(const mr_dataset *self, const mr_dataset *ignored)
{
    if (self == ignored || is_transparent(self))
        return dataset_fingerprint(self->inputs.items[0], ignored);
    uint64_t hash = self->hash;
    for (size_t i = 0; i < self->inputs.count; i++)
        hash = random_mix(hash, dataset_fingerprint(self->inputs.items[i], ignored));
    return hash;
}

int64_t size_times(int64_t size, int64_t count)
{
    int64_t product;
    if (size == 0 || count == 0)
        return 0;
    if (size == MR_FOREVER || count == MR_FOREVER)
        return MR_FOREVER;
    if (size == MR_UNKNOWN || count == MR_UNKNOWN)
        return MR_UNKNOWN;
    return __builtin_mul_overflow(size, count, &product) ? MR_FOREVER : product;
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

uint64_t hash_string(uint64_t seed, const char *string)
{
    return hash_bytes(seed, string, strlen(string) + 1);
}

origin_string origin_text(origin from)
{
    origin_string result;
    if (from.source->kind->describe)
        from.source->kind->describe(from.source, from.index, &result);
    else
        snprintf(result.text, sizeof result.text, "%s row %" PRId64, from.source->name, from.index);
    return result;
}

origin_string origin_text_with_partner(origin from)
{
    origin_string result = origin_text(from);
    size_t length = strlen(result.text);
    if (from.partner)
        snprintf(result.text + length, sizeof result.text - length, " with %s",
                 origin_text((origin){from.partner, .index = from.partner_index}).text);
    return result;
}

uint64_t origin_identity(origin from)
{
    const dataset_kind *kind = from.source->kind;
    return kind->identify ? kind->identify(from.source, from.index) : (uint64_t)from.index;
}

bool origin_id(origin from, origin_string *out)
{
    return from.source->kind->tell_id && from.source->kind->tell_id(from.source, from.index, out);
}

bool origins_share_series(origin a, origin b)
{
    const dataset_kind *kind = a.source->kind;
    return a.source == b.source && (!kind->find_series || kind->find_series(a.source, a.index) ==
                                                              kind->find_series(b.source, b.index));
}

int mr_dataset_class_count(const mr_dataset *dataset)
{
    return object_ready(dataset) ? dataset->is.class_count : 0;
}

const char *const *mr_dataset_class_names(const mr_dataset *dataset)
{
    return object_ready(dataset) ? dataset->is.class_names : NULL;
}
