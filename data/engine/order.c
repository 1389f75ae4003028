/* Orders: what to do to make one element. */
#include "data/engine/order.h"

#include "data/engine/classes.h"
#include "data/engine/reader.h"

#include <stdio.h>
#include <string.h>

void order_reset(order *self)
{
    self->step_count = 0;
    self->spares_used = 0;
    self->skipped = 0;
    if (self->payload.memory.taken)
        element_reset(&self->payload);
}

void order_free(order *self)
{
    while (self->spare) {
        order *spare = self->spare;
        self->spare = spare->next;
        order_free(spare);
        memory_free(spare);
    }
    memory_free(self->steps);
    scratch_free(&self->payload.memory);
}

step *order_add_step(error_state *error, order *self, step added)
{
    if (self->step_count == self->step_capacity) {
        int capacity = 2 * self->step_capacity + 1;
        step *steps = memory_resize(error, self->steps, (size_t)capacity, sizeof *steps);
        if (!steps)
            return NULL;
        self->steps = steps;
        self->step_capacity = capacity;
    }
    self->steps[self->step_count] = added;
    return &self->steps[self->step_count++];
}

order *order_borrow(error_state *error, order *self)
{
    order **link = &self->spare;
    for (int i = 0; i < self->spares_used; i++)
        link = &(*link)->next;
    if (!*link)
        *link = memory_allocate(error, 1, sizeof **link);
    if (!*link)
        return NULL;
    self->spares_used++;
    order_reset(*link);
    return *link;
}

bool step_apply(const step *self, mr_element *element)
{
    const dataset_kind *kind = self->reader->dataset->kind;
    if (!kind->takes_lazy_arrays && !element_materialize(element))
        return false;
    element->random = (random_stream){.key = self->key};
    double start = stopwatch_start(self->reader->watch);
    bool kept = kind->apply(self, element);
    stopwatch_stop(self->reader->watch, start);
    return kept && !element->error->code;
}

/* Names the example, and those that were joined to it before a step: the fault may lie with any of them. */
static void name_examples(const order *self, const step *failed, error_state *error)
{
    origin_string where = origin_text(self->from);
    const char *named = strstr(error->message, where.text);
    if (named && named[strlen(where.text)] == ':')
        return;
    for (const step *earlier = self->steps; earlier <= failed; earlier++) {
        size_t length = strlen(where.text);
        if (earlier->joined)
            snprintf(where.text + length, sizeof where.text - length, " with %s",
                     origin_text(earlier->joined->from).text);
    }
    error_prefix(error, "%s", where.text);
}

static verdict blame(const order *self, const step *failed, mr_element *element, bool may_skip)
{
    error_state *error = element->error;
    if (!error->code)
        return VERDICT_DROPPED;
    name_examples(self, failed, error);
    bool is_the_examples_fault = error->code != MR_OUT_OF_MEMORY && error->code != MR_INVALID_ARGUMENT;
    return may_skip && is_the_examples_fault ? VERDICT_SKIPPED : VERDICT_FAILED;
}

static verdict join(const order *joined, mr_element *element)
{
    if (!element_materialize(element))
        return VERDICT_FAILED;
    mr_element first = {.arrays = element->arrays, .count = element->count};
    element->count = 0;
    element->capacity = 0;
    verdict result = order_run(joined, element);
    if (result != VERDICT_MADE)
        return result;
    if (!element_materialize(element))
        return VERDICT_FAILED;
    mr_element second = {.arrays = element->arrays, .count = element->count};
    element->arrays = first.arrays;
    element->count = first.count;
    element->capacity = first.count;
    for (int i = 0; i < second.count; i++) {
        if (mr_element_find(&first, second.arrays[i].name))
            error_set(element->error, MR_INVALID_ARGUMENT,
                      "both datasets of a zip have an array \"%s\"; use mr_dataset_rename on one",
                      second.arrays[i].name);
        if (element->error->code || !element_append(element, &second.arrays[i]))
            return VERDICT_FAILED;
    }
    return VERDICT_MADE;
}

static verdict run_join(const order *self, const step *next, mr_element *element)
{
    step check = *next;
    check.index = element->count;
    verdict result = join(next->joined, element);
    return result != VERDICT_MADE || step_apply(&check, element) ? result : blame(self, next, element, false);
}

static verdict run_step(const order *self, const step *next, mr_element *element)
{
    if (!step_apply(next, element))
        return blame(self, next, element, next->reader->how.skips_bad);
    return classes_renumber(next->reader, element) ? VERDICT_MADE : blame(self, next, element, false);
}

verdict order_run(const order *self, mr_element *element)
{
    for (int i = 0; i < self->payload.count; i++)
        if (!element_append(element, &self->payload.arrays[i]))
            return VERDICT_FAILED;
    for (const step *next = self->steps; next && next < self->steps + self->step_count; next++) {
        verdict result = next->joined ? run_join(self, next, element) : run_step(self, next, element);
        if (result != VERDICT_MADE)
            return result;
    }
    return VERDICT_MADE;
}
