/* Transforms that give all the elements of several inputs: concatenate and interleave. */
#include "data/transforms/combine.h"

#include "core/base/text/text.h"
#include "data/engine/names.h"
#include "data/iterator/batch.h"
#include "data/preprocessing/compare.h"

#include <millrace/preprocessing.h>

#include <stdlib.h>
#include <string.h>

bool fetch_branch(reader *self, size_t branch, int64_t epoch, int64_t slot, element_plan *out)
{
    if (!reader_fetch(self->inputs[branch], epoch, slot, out))
        return false;
    out->ticket = random_mix(out->ticket, branch);
    return true;
}

static bool fetch_concatenated(reader *self, int64_t epoch, int64_t slot, element_plan *out)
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

static bool next_in_turn(reader *self, element_plan *out)
{
    rotation *state = self->state;
    size_t count = self->dataset->inputs.count;
    int64_t block_length = *(const int64_t *)self->dataset->settings;
    if (self->position == 0)
        *state = (rotation){.fetched = memset(state->fetched, 0, count * sizeof *state->fetched)};
    int64_t skipped = 0;
    bool has_plan = false;
    while (!has_plan && state->ended < count && !reader_failed(self)) {
        int64_t *fetched = &state->fetched[state->turn];
        if (*fetched >= 0) {
            element_plan_reset(out);
            has_plan = fetch_branch(self, state->turn, self->epoch, (*fetched)++, out);
            skipped += out->skipped;
            *fetched = has_plan ? *fetched : -1;
            state->ended += !has_plan;
        }
        if (!has_plan || ++state->in_turn == block_length) {
            state->turn = (state->turn + 1) % count;
            state->in_turn = 0;
        }
    }
    out->skipped = skipped;
    return has_plan;
}

static const dataset_kind concatenate_kind = {.name = "concatenate", .fetch = fetch_concatenated};
static const dataset_kind interleave_kind = {
    .name = "interleave",
    .next = next_in_turn,
    .state_size = sizeof(rotation),
    .open = open_rotation,
};

const mr_dataset *add_branch(mr_dataset *self, mr_dataset *input, bool keeps_holes)
{
    if (self && input && input->base.context == self->base.context)
        input = dataset_flatten(input, keeps_holes);
    dataset_add_input(self, input);
    if (!self || !input || !object_ready(self))
        return NULL;
    traits *is = &self->is;
    is->is_stream |= input->is.is_stream;
    is->has_holes |= input->is.has_holes;
    is->has_unnamed_part |= input->is.has_unnamed_part;
    is->is_shuffled |= input->is.is_shuffled;
    is->chunk_rows = is->chunk_rows ? is->chunk_rows : input->is.chunk_rows;
    is->most_tokens = is->most_tokens ? is->most_tokens : input->is.most_tokens;
    is->has_subwords |= input->is.has_subwords;
    return input;
}

/* One more than the largest, if all the names are small whole numbers as printf writes them, and else 0. */
static int count_numbered(const name_list *names)
{
    enum {
        MOST_DIGITS = 6
    };
    long count = 0;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        size_t digits = strspn(name, "0123456789");
        if (!digits || digits > MOST_DIGITS || name[digits] || (digits > 1 && *name == '0'))
            return 0;
        long number = strtol(name, NULL, 10);
        count = number < count ? count : number + 1;
    }
    return (int)count;
}

static void merge_classes(mr_dataset *self)
{
    arena memory = {.error = dataset_error(self)};
    name_index all = {.memory = &memory};
    bool agree = true;
    bool has_bare_numbers = false;
    for (size_t i = 0; i < self->inputs.count; i++) {
        const traits *is = &self->inputs.items[i]->is;
        has_bare_numbers |= !is->class_count;
        for (int place = 0; place < is->class_count; place++)
            agree &= name_index_add(&all, is->class_names[place], strlen(is->class_names[place])) == place;
    }
    self->is.has_unnamed_part |= has_bare_numbers;
    if (!agree)
        name_index_sort(&all);
    /* A label 3 without a name is the class "3", which therefore gets that place. */
    name_list numbered = {0};
    for (int i = 0, count = has_bare_numbers ? count_numbered(&all.names) : 0; i < count; i++)
        if (!LIST_PUSH(&memory, &numbered, arena_format(&memory, "%d", i)))
            break;
    const name_list *names = numbered.count ? &numbered : &all.names;
    if (object_ready(self))
        dataset_set_classes(self, names->items, (int64_t)names->count);
    arena_free(&memory);
}

/* The whole has the preprocessing of the first part that has any, so that must hold for all. */
static void check_parts(mr_dataset *self)
{
    mr_dataset *const *parts = self->inputs.items;
    size_t first = 0;
    while (first + 1 < self->inputs.count && !mr_dataset_preprocessing(parts[first]))
        first++;
    for (size_t i = 0; i < self->inputs.count && preprocessing_check_parts(parts[first], parts[i]); i++)
        self->is.is_partly_prepared |=
            parts[i]->is.is_partly_prepared || !text_equal(parts[i]->is.prepared, parts[0]->is.prepared);
}

/* All the elements of the datasets, in the order that `kind` gives them. */
static mr_dataset *unite(const dataset_kind *kind, mr_dataset *const *datasets, int count,
                         int64_t block_length)
{
    bool keeps_holes = block_length == MR_FOREVER;
    mr_dataset *self =
        transform_new(dataset_flatten(datasets[0], keeps_holes), kind, &block_length, sizeof block_length);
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
    check_parts(self);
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
