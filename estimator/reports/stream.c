/* A stream of batches, dealt out to the replicas of all ranks by turns, and what they report of them. */
#include "estimator/reports/stream.h"

#include "core/base/integers.h"
#include "core/base/random.h"
#include "core/base/threads/clock.h"
#include "core/context/context.h"
#include "estimator/steps/programs.h"
#include "estimator/steps/queue.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

static mr_context *context_of(const batch_stream *self)
{
    return self->runner->model->base.context;
}

batch_stream stream_start(step_runner *runner, mr_iterator *iterator, mr_mode mode)
{
    batch_stream self = {runner, iterator, mode, .memory = {.error = runner->error}};
    rank_place place = ranks_place(context_of(&self));
    self.own = (batch_share){(int64_t)place.index * runner->replica_count, runner->replica_count,
                             steps_all_replicas(runner)};
    if (iterator && place.count > 1)
        iterator_share(iterator, self.own);
    return self;
}

static size_t report_bytes(const batch_report *report)
{
    size_t bytes = sizeof *report + report->result_size * sizeof(float) + report->note_bytes;
    return (size_t)round_up((int64_t)bytes, alignof(batch_report));
}

static batch_report *add_report(batch_stream *self, const step_program *step, dealt_batch next)
{
    text note = {.memory = &self->memory};
    if (self->write_note)
        self->write_note(&note, step, next.element);
    batch_report head = {next.position, step->feed.examples, next.epoch, step->result_size, note.length};
    batch_report *report = arena_allocate(&self->memory, 1, report_bytes(&head));
    if (self->memory.error->code || !LIST_PUSH(&self->memory, &self->reports, report))
        return NULL;
    *report = head;
    memcpy(report->result + head.result_size, text_string(&note), note.length);
    return report;
}

bool stream_take(batch_stream *self, dealt_batch *next)
{
    double start = clock_seconds();
    const mr_element *element = mr_iterator_next(self->iterator);
    self->input_seconds += clock_seconds() - start;
    if (!element)
        return false;
    self->epoch = mr_element_epoch(element);
    bool is_own = share_has(self->own, self->position) && mr_element_count(element);
    *next = (dealt_batch){is_own ? element : NULL, self->position++, self->epoch};
    return true;
}

bool stream_submit(batch_stream *self, dealt_batch next, step_controls controls)
{
    batch data = batch_of(next.element);
    const step_program *step = steps_program(self->runner, self->mode, &data);
    batch_report *report = step ? add_report(self, step, next) : NULL;
    int replica = (int)(next.position % self->own.count);
    if (!report || !steps_run(self->runner, step, &data, replica, controls, report->result))
        return false;
    self->last_step = step;
    return true;
}

bool stream_queue(batch_stream *self, uint64_t random_key)
{
    dealt_batch next;
    return stream_take(self, &next) &&
           (!next.element || stream_submit(self, next, (step_controls){.random_key = random_key}));
}

uint64_t stream_place(const batch_stream *self)
{
    uint64_t division = random_mix((uint64_t)self->own.period, (uint64_t)self->position);
    return random_mix(iterator_place(self->iterator), division);
}

static int compare_positions(const void *a, const void *b)
{
    int64_t left = (*(batch_report *const *)a)->position;
    int64_t right = (*(batch_report *const *)b)->position;
    return (left > right) - (left < right);
}

/* After bad input the ranks are at different places, so the caller says whether to compare them. */
static bool gather(batch_stream *self, uint64_t place)
{
    if (ranks_place(context_of(self)).count == 1)
        return !self->memory.error->code;
    text own = {.memory = &self->memory};
    for (size_t i = 0; i < self->reports.count; i++)
        text_append_bytes(&own, self->reports.items[i], report_bytes(self->reports.items[i]));
    size_t size = own.length;
    char *all = ranks_gather(context_of(self), place, own.bytes, &size, &self->memory);
    self->reports.count = 0;
    for (size_t done = 0; all && done < size; done += report_bytes((batch_report *)(all + done)))
        if (!LIST_PUSH(&self->memory, &self->reports, (batch_report *)(all + done)))
            return false;
    if (self->reports.count)
        qsort(self->reports.items, self->reports.count, sizeof *self->reports.items, compare_positions);
    return all;
}

bool stream_gather(batch_stream *self)
{
    return gather(self, 0);
}

bool stream_run(batch_stream *self, int64_t count)
{
    int64_t end = self->position + count;
    while (self->position < end && stream_queue(self, random_mix(self->random_key, (uint64_t)self->position)))
        continue;
    steps_wait(self->runner);
    return gather(self, stream_place(self)) && self->position == end && !self->memory.error->code;
}

void stream_forget(batch_stream *self)
{
    arena_free(&self->memory);
    memset(&self->reports, 0, sizeof self->reports);
    self->last_step = NULL;
}
