/* Sources that the program supplies: strings in memory, and callbacks by index or as a stream. */
#include "data/engine/reader.h"

#include <millrace/sources.h>

#include <string.h>

typedef struct strings {
    mr_array *items;
    const int64_t *labels;
} strings;

static bool load_string(const invocation *self, mr_element *element)
{
    const strings *all = self->settings;
    return element_append(element, &all->items[self->index]) &&
           (!all->labels || element_add_label(element, all->labels[self->index]));
}

static uint64_t identify_string(const mr_dataset *self, int64_t index)
{
    const mr_array *string = &((const strings *)self->settings)->items[index];
    return hash_bytes(0, string->data, array_bytes(string));
}

static bool load_generated(const invocation *self, mr_element *element)
{
    const mr_dataset_generate_options *options = self->settings;
    options->generate(element, self->index, options->user_data);
    return true;
}

static bool next_streamed(reader *self, element_plan *out)
{
    const mr_dataset_stream_options *options = self->dataset->settings;
    reader_issue(self, self->epoch, self->position, out);
    mr_element *element = &out->payload;
    element->random = (random_stream){.key = random_mix(self->key, out->ticket)};
    element->epoch = self->epoch;
    element->origins = &out->from;
    element->rows = 1;
    bool has_element = options->next(element, self->position, options->user_data);
    if (reader_failed(self))
        error_prefix(self->how.error, "%s", origin_text(out->from).text);
    return has_element && !reader_failed(self);
}

static const dataset_kind strings_kind = {.name = "read", .apply = load_string, .identify = identify_string};
static const dataset_kind generate_kind = {.name = "generate", .apply = load_generated};
static const dataset_kind stream_kind = {.name = "stream", .next = next_streamed, .may_be_live = true};

mr_dataset *mr_dataset_strings_ex(const mr_dataset_strings_options *options)
{
    mr_dataset_strings_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (given.count < 0 || (given.count && !given.strings))
        return dataset_refuse(given.context, "a dataset of strings needs a list of them and their count");
    mr_dataset *self = source_new(given.context, &strings_kind, "strings", NULL, sizeof(strings));
    if (!self)
        return NULL;
    arena *memory = &self->base.memory;
    strings *all = self->settings;
    all->items = arena_allocate(memory, (size_t)given.count, sizeof *all->items);
    for (int64_t i = 0; i < given.count && object_ready(self); i++) {
        if (!given.strings[i])
            return dataset_refuse(self, "string %" PRId64 " of a dataset is NULL", i);
        size_t size = given.sizes ? given.sizes[i] : strlen(given.strings[i]);
        const void *copy = size ? arena_copy(memory, given.strings[i], size, 1) : "";
        all->items[i] = (mr_array){"x", MR_BYTES, MR_SHAPE((int64_t)size), copy};
        dataset_note_bytes(self, copy, copy ? size : 0);
    }
    if (given.labels && object_ready(self)) {
        all->labels = arena_copy(memory, given.labels, (size_t)given.count, sizeof *given.labels);
        dataset_note_bytes(self, given.labels, (size_t)given.count * sizeof *given.labels);
        dataset_set_classes(self, given.class_names, MR_UNKNOWN);
    }
    self->is.size = given.count;
    self->is.content = CONTENT_BYTES;
    return dataset_finish(self);
}

mr_dataset *mr_dataset_generate_ex(const mr_dataset_generate_options *options)
{
    mr_dataset_generate_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (!given.generate || (given.size < 0 && given.size != MR_FOREVER))
        return dataset_refuse(given.context, "a generated dataset needs a function and a size");
    mr_dataset *self = source_new(given.context, &generate_kind, "generated", &given, sizeof given);
    if (!self)
        return NULL;
    self->is.size = given.size;
    dataset_note_borrowed(self, (void (*)(void))given.generate, given.user_data);
    dataset_note(self, "%" PRId64, given.size);
    dataset_randomize(self, given.seed);
    return dataset_finish(self);
}

mr_dataset *mr_dataset_stream_ex(const mr_dataset_stream_options *options)
{
    mr_dataset_stream_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (!given.next)
        return dataset_refuse(given.context, "a stream needs a function, and it is NULL");
    mr_dataset *self = source_new(given.context, &stream_kind, "stream", &given, sizeof given);
    if (!self)
        return NULL;
    self->is.is_stream = true;
    self->is_live = given.live;
    dataset_note_borrowed(self, (void (*)(void))given.next, given.user_data);
    dataset_randomize(self, given.seed);
    return self;
}
