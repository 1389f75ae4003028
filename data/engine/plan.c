/* Plans: what to do to make one element. */
#include "data/engine/plan.h"

#include "data/engine/classes.h"
#include "data/engine/reader.h"

#include <stdio.h>
#include <string.h>

void element_plan_reset(element_plan *self)
{
    self->invocation_count = 0;
    self->spares_used = 0;
    self->skipped = 0;
    if (self->payload.memory.taken)
        element_reset(&self->payload);
}

void element_plan_free(element_plan *self)
{
    while (self->spare) {
        element_plan *spare = self->spare;
        self->spare = spare->next;
        element_plan_free(spare);
        memory_free(spare);
    }
    memory_free(self->invocations);
    scratch_free(&self->payload.memory);
}

invocation *element_plan_add(error_state *error, element_plan *self)
{
    if (self->invocation_count == self->invocation_capacity) {
        int capacity = 2 * self->invocation_capacity + 1;
        invocation *invocations =
            memory_resize(error, self->invocations, (size_t)capacity, sizeof *invocations);
        if (!invocations)
            return NULL;
        self->invocations = invocations;
        self->invocation_capacity = capacity;
    }
    return &self->invocations[self->invocation_count++];
}

element_plan *element_plan_borrow(error_state *error, element_plan *self)
{
    element_plan **link = &self->spare;
    for (int i = 0; i < self->spares_used; i++)
        link = &(*link)->next;
    if (!*link)
        *link = memory_allocate(error, 1, sizeof **link);
    if (!*link)
        return NULL;
    self->spares_used++;
    element_plan_reset(*link);
    return *link;
}

bool invocation_apply(const invocation *self, mr_element *element)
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

/* Names the example, and those that were joined to it before an invocation: the fault may lie with any of
 * them. */
static void name_examples(const element_plan *self, const invocation *failed, error_state *error)
{
    origin_string where = origin_text(self->from);
    const char *named = strstr(error->message, where.text);
    if (named && named[strlen(where.text)] == ':')
        return;
    for (const invocation *earlier = self->invocations; earlier <= failed; earlier++) {
        size_t length = strlen(where.text);
        if (earlier->joined)
            snprintf(where.text + length, sizeof where.text - length, " with %s",
                     origin_text(earlier->joined->from).text);
    }
    error_prefix(error, "%s", where.text);
}

static element_status status_of_failure(const element_plan *self, const invocation *failed,
                                        mr_element *element, bool may_skip)
{
    error_state *error = element->error;
    if (!error->code)
        return ELEMENT_DROPPED;
    name_examples(self, failed, error);
    bool is_the_examples_fault = error->code != MR_OUT_OF_MEMORY && error->code != MR_INVALID_ARGUMENT;
    return may_skip && is_the_examples_fault ? ELEMENT_SKIPPED : ELEMENT_FAILED;
}

static element_status join(const element_plan *joined, mr_element *element)
{
    if (!element_materialize(element))
        return ELEMENT_FAILED;
    mr_element first = {.arrays = element->arrays, .count = element->count};
    element->count = 0;
    element->capacity = 0;
    element_status result = element_plan_run(joined, element);
    if (result != ELEMENT_MADE)
        return result;
    if (!element_materialize(element))
        return ELEMENT_FAILED;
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
            return ELEMENT_FAILED;
    }
    return ELEMENT_MADE;
}

static element_status run_join(const element_plan *self, const invocation *next, mr_element *element)
{
    invocation check = *next;
    check.index = element->count;
    element_status result = join(next->joined, element);
    return result != ELEMENT_MADE || invocation_apply(&check, element)
               ? result
               : status_of_failure(self, next, element, false);
}

static element_status run_invocation(const element_plan *self, const invocation *next, mr_element *element)
{
    if (!invocation_apply(next, element))
        return status_of_failure(self, next, element, next->reader->how.skips_bad);
    return classes_renumber(next->reader, element) ? ELEMENT_MADE
                                                   : status_of_failure(self, next, element, false);
}

element_status element_plan_run(const element_plan *self, mr_element *element)
{
    for (int i = 0; i < self->payload.count; i++)
        if (!element_append(element, &self->payload.arrays[i]))
            return ELEMENT_FAILED;
    for (const invocation *next = self->invocations;
         next && next < self->invocations + self->invocation_count; next++) {
        element_status result =
            next->joined ? run_join(self, next, element) : run_invocation(self, next, element);
        if (result != ELEMENT_MADE)
            return result;
    }
    return ELEMENT_MADE;
}
