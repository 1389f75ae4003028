/* Stages with several inputs: zip, concatenate and interleave. */
#include "data/engine/names.h"
#include "data/stages/batch.h"

#include <string.h>

static bool fetch_branch(reader *self, size_t branch, int64_t epoch, int64_t slot, order *out)
{
    if (!reader_fetch(self->inputs[branch], epoch, slot, out))
        return false;
    out->ticket = random_mix(out->ticket, branch);
    return true;
}

static bool fetch_zipped(reader *self, int64_t epoch, int64_t slot, order *out)
{
    if (!fetch_branch(self, 0, epoch, slot, out))
        return false;
    order *joined = order_borrow(self->how.error, out);
    if (!joined || !reader_fetch(self->inputs[1], epoch, slot, joined))
        return false;
    out->skipped += joined->skipped;
    return order_add_step(self->how.error, out, (step){.reader = self, .joined = joined}) != NULL;
}

static bool fetch_concatenated(reader *self, int64_t epoch, int64_t slot, order *out)
{
    int64_t first_size = self->inputs[0]->dataset->is.size;
    bool is_second = first_size >= 0 && slot >= first_size;
    return fetch_branch(self, is_second, epoch, is_second ? slot - first_size : slot, out);
}

typedef struct rotation {
    int64_t *fetched; /* from each input, or -1 once it has ended */
    size_t turn, ended;
    int64_t in_turn;
} rotation;

static bool open_rotation(reader *self)
{
    rotation *state = self->state;
    state->fetched = arena_allocate(self->how.memory, self->dataset->inputs.count, sizeof *state->fetched);
    return state->fetched != NULL;
}

static bool next_in_turn(reader *self, order *out)
{
    rotation *state = self->state;
    size_t count = self->dataset->inputs.count;
    int64_t block_length = *(const int64_t *)self->dataset->settings;
    if (self->position == 0)
        *state = (rotation){.fetched = memset(state->fetched, 0, count * sizeof *state->fetched)};
    int64_t skipped = 0;
    bool has_order = false;
    while (!has_order && state->ended < count && !reader_failed(self)) {
        int64_t *fetched = &state->fetched[state->turn];
        if (*fetched >= 0) {
            order_reset(out);
            has_order = fetch_branch(self, state->turn, self->epoch, (*fetched)++, out);
            skipped += out->skipped;
            *fetched = has_order ? *fetched : -1;
            state->ended += !has_order;
        }
        if (!has_order || ++state->in_turn == block_length) {
            state->turn = (state->turn + 1) % count;
            state->in_turn = 0;
        }
    }
    out->skipped = skipped;
    return has_order;
}

static const dataset_kind zip_kind = {.name = "zip", .fetch = fetch_zipped, .keeps_classes_apart = true};
static const dataset_kind concatenate_kind = {.name = "concatenate", .fetch = fetch_concatenated};
static const dataset_kind interleave_kind = {
    .name = "interleave",
    .next = next_in_turn,
    .state_size = sizeof(rotation),
    .open = open_rotation,
};

/* Returns the input as it was added, or NULL. */
static const mr_dataset *add_branch(mr_dataset *self, mr_dataset *input, bool keeps_holes)
{
    if (self && input && input->base.context == self->base.context)
        input = dataset_flatten(input, keeps_holes);
    dataset_add_input(self, input);
    if (!self || !input || !object_ready(self))
        return NULL;
    traits *is = &self->is;
    is->is_stream |= input->is.is_stream;
    is->has_holes |= input->is.has_holes;
    is->is_shuffled |= input->is.is_shuffled;
    is->chunk_rows = is->chunk_rows ? is->chunk_rows : input->is.chunk_rows;
    return input;
}

mr_dataset *mr_dataset_zip(mr_dataset *first, mr_dataset *second)
{
    if (!first)
        return dataset_refuse(second, "the first dataset of a zip is NULL");
    mr_dataset *self = stage_new(dataset_flatten(first, false), &zip_kind, NULL, 0);
    const mr_dataset *other = add_branch(self, second, false);
    if (!other)
        return NULL;
    traits *is = &self->is;
    if (is->size == MR_FOREVER || other->is.size == MR_UNKNOWN ||
        (other->is.size >= 0 && other->is.size < is->size))
        is->size = other->is.size;
    is->vocabulary_size = is->vocabulary_size ? is->vocabulary_size : other->is.vocabulary_size;
    if (!is->class_count ||
        (is->has_renamed_labels && other->is.class_count && !other->is.has_renamed_labels)) {
        is->has_renamed_labels = other->is.has_renamed_labels;
        is->class_names = other->is.class_names;
        is->class_count = other->is.class_count;
    }
    return self;
}

static void merge_classes(mr_dataset *self)
{
    arena memory = {.error = dataset_error(self)};
    name_index all = {.memory = &memory};
    bool agree = true;
    for (size_t i = 0; i < self->inputs.count; i++) {
        const traits *is = &self->inputs.items[i]->is;
        for (int place = 0; place < is->class_count; place++)
            agree &= name_index_add(&all, is->class_names[place], strlen(is->class_names[place])) == place;
    }
    if (!agree)
        name_index_sort(&all);
    dataset_set_classes(self, all.names.items, (int64_t)all.names.count);
    arena_free(&memory);
}

/* All the elements of the datasets, in the order that `kind` gives them. */
static mr_dataset *unite(const dataset_kind *kind, mr_dataset *const *datasets, int count,
                         int64_t block_length)
{
    bool keeps_holes = block_length == MR_FOREVER;
    mr_dataset *self =
        stage_new(dataset_flatten(datasets[0], keeps_holes), kind, &block_length, sizeof block_length);
    for (int i = 1; i < count; i++) {
        const mr_dataset *input = add_branch(self, datasets[i], keeps_holes);
        if (!input)
            return NULL;
        int64_t *size = &self->is.size;
        if (*size < 0 || input->is.size < 0)
            *size = *size == MR_FOREVER || input->is.size == MR_FOREVER ? MR_FOREVER : MR_UNKNOWN;
        else if (__builtin_add_overflow(*size, input->is.size, size))
            *size = MR_FOREVER;
    }
    if (!self)
        return NULL;
    dataset_note(self, "%" PRId64, block_length);
    self->is.is_stream |= kind == &interleave_kind;
    merge_classes(self);
    return dataset_finish(self);
}

mr_dataset *mr_dataset_concatenate(mr_dataset *first, mr_dataset *second)
{
    if (!first)
        return dataset_refuse(second, "the first dataset to concatenate is NULL");
    first = dataset_flatten(first, true);
    /* Where the first's size is unknown, it is an interleave whose turns last until an input ends. */
    const dataset_kind *kind = first && first->is.size == MR_UNKNOWN ? &interleave_kind : &concatenate_kind;
    return unite(kind, (mr_dataset *[]){first, second}, 2, MR_FOREVER);
}

mr_dataset *mr_dataset_interleave_ex(const mr_dataset_interleave_options *options)
{
    mr_dataset_interleave_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (!given.datasets || !given.datasets[0] || given.datasets[0]->base.context != given.context)
        return dataset_refuse(given.context, "an interleave needs at least one dataset of its own context");
    if (given.block_length < 0)
        return dataset_refuse(given.context, "an interleave's block_length cannot be %" PRId64,
                              given.block_length);
    int count = 0;
    while (given.datasets[count])
        count++;
    return unite(&interleave_kind, given.datasets, count, given.block_length ? given.block_length : 1);
}
