/* Readers: one iterator's state for each transform of a pipeline. */
#include "data/engine/reader.h"

#include "data/engine/classes.h"
#include "data/engine/row_cache.h"

static bool open_inputs(reader *self)
{
    const mr_dataset *dataset = self->dataset;
    if (dataset_is_source(dataset))
        return classes_prepare(self);
    if (dataset->kind->hides_inputs)
        return true;
    self->inputs = arena_allocate(self->how.memory, dataset->inputs.count, sizeof *self->inputs);
    for (size_t i = 0; self->inputs && i < dataset->inputs.count; i++) {
        reading how = self->how;
        how.branch = dataset->inputs.count > 1 ? random_mix(how.branch, i) : how.branch;
        if (dataset->kind->keeps_classes_apart &&
            dataset->inputs.items[i]->is.class_names != dataset->is.class_names)
            how.class_names = NULL;
        self->inputs[i] = reader_open(dataset->inputs.items[i], how);
        if (!self->inputs[i])
            return false;
    }
    return self->inputs != NULL;
}

reader *reader_open(const mr_dataset *dataset, reading how)
{
    const dataset_kind *kind = dataset->kind;
    if (!how.class_names || !dataset->is.class_names)
        how.class_names = dataset->is.class_names;
    how.skips_bad |= dataset->skips_bad;
    how.prefetch = how.prefetch ? how.prefetch : dataset->prefetch;
    reader *self = arena_allocate(how.memory, 1, sizeof *self);
    void *state = arena_allocate(how.memory, 1, kind->state_size + 1);
    if (!self || !state)
        return NULL;
    *self = (reader){.dataset = dataset, .how = how, .state = state, .epoch = -1};
    self->key = dataset->has_own_seed ? dataset->key : random_mix(dataset->key, how.branch);
    self->key = how.salt ? random_mix(self->key, how.salt) : self->key;
    if (open_inputs(self) && (!kind->open || kind->open(self))) {
        self->watch = kind->apply || dataset_is_source(dataset)
                          ? stopwatch_new(how.memory, how.profile, kind->name)
                          : NULL;
        return self;
    }
    reader_close(self);
    return NULL;
}

void reader_close(reader *self)
{
    if (!self)
        return;
    if (self->dataset->kind->close)
        self->dataset->kind->close(self);
    for (size_t i = 0; self->inputs && i < self->dataset->inputs.count; i++)
        reader_close(self->inputs[i]);
}

void reader_issue(const reader *self, int64_t epoch, int64_t index, element_plan *out)
{
    out->from = (origin){self->dataset, .index = index};
    out->ticket = random_mix((uint64_t)epoch, (uint64_t)index);
}

invocation *reader_add_invocation(const reader *self, element_plan *out)
{
    invocation *added = element_plan_add(self->how.error, out);
    if (added)
        *added = (invocation){.reader = self,
                              .settings = self->dataset->settings,
                              .name = self->dataset->name,
                              .key = random_mix(self->key, out->ticket),
                              .index = out->from.index};
    return added;
}

/* Reaches a slot by writing the plans before it and throwing them away, which decodes nothing. */
static bool fetch_in_order(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    if (epoch != self->epoch || slot < self->position) {
        self->epoch = epoch;
        self->position = 0;
        self->has_ended = false;
    }
    double start = stopwatch_start(self->watch);
    while (!self->has_ended && self->position <= slot) {
        element_plan_reset(out);
        out->payload.error = self->how.error;
        self->has_ended = !self->dataset->kind->next(self, out);
        self->position += !self->has_ended;
    }
    stopwatch_stop(self->watch, start);
    if (reader_failed(self))
        self->epoch = -1;
    return !self->has_ended;
}

/* A stream that makes its examples at once has no invocation after which that would be done. */
static bool renumber_payload(const reader *self, element_plan *out)
{
    if (out->invocation_count || classes_renumber(self, &out->payload))
        return true;
    error_prefix(self->how.error, "%s", origin_text(out->from).text);
    return false;
}

bool reader_fetch(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    const mr_dataset *dataset = self->dataset;
    const dataset_kind *kind = dataset->kind;
    if (dataset->is.size >= 0 && slot >= dataset->is.size)
        return false;
    if (kind->fetch)
        return kind->fetch(self, epoch, slot, out);
    if (kind->next)
        return fetch_in_order(self, epoch, slot, out) && renumber_payload(self, out);
    if (!self->inputs)
        reader_issue(self, epoch, slot, out);
    else if (!reader_fetch(self->inputs[0], epoch, slot, out))
        return false;
    if (!kind->apply)
        return true;
    invocation *added = reader_add_invocation(self, out);
    return added && (!self->cache || row_cache_serve(self->how.error, self->cache, out, added));
}
