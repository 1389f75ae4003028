/* A stream of batches, dealt out to the replicas of all ranks by turns, and what they report of them. */
#ifndef ESTIMATOR_REPORTS_STREAM_H
#define ESTIMATOR_REPORTS_STREAM_H

#include "data/iterator/share.h"
#include "estimator/steps/runner.h"

/* It holds no pointers, so that it can travel between ranks. */
typedef struct batch_report {
    int64_t position; /* in the stream */
    int64_t examples, epoch;
    size_t result_size, note_bytes;
    float result[]; /* and then the note */
} batch_report;

/* Writes what a report needs besides the program's result. */
typedef void note_fn(text *note, const step_program *step, const mr_element *element);

typedef struct batch_stream {
    step_runner *runner;
    mr_iterator *iterator;
    mr_mode mode;
    note_fn *write_note; /* may be NULL */
    uint64_t random_key; /* with its position, that of each batch of stream_run */
    batch_share own;
    int64_t position, epoch; /* of the next batch; of the last */
    double input_seconds;

    /* Since stream_forget. */
    arena memory;
    LIST(batch_report *) reports;
    const step_program *last_step; /* NULL if this rank has had no batch */
} batch_stream;

/* The iterator must not have been read. End the stream with stream_forget. */
batch_stream stream_start(step_runner *runner, mr_iterator *iterator, mr_mode mode);

/* A batch of the stream. Its element lasts until the next is taken. */
typedef struct dealt_batch {
    const mr_element *element; /* NULL if it is another rank's, or empty */
    int64_t position, epoch;
} dealt_batch;

/* False at the end, and on failure. */
bool stream_take(batch_stream *self, dealt_batch *next);

/* Queues a batch that has an element, and adds its report. */
bool stream_submit(batch_stream *self, dealt_batch next, step_controls controls);

/* Takes the next batch, and submits it if it is for this rank. */
bool stream_queue(batch_stream *self, uint64_t random_key);

/* A hash that ranks have in common if they divide the same input in the same way. */
uint64_t stream_place(const batch_stream *self);

/* After steps_wait: adds the other ranks' reports, in the order of the stream. */
bool stream_gather(batch_stream *self);

/* Queues up to `count` batches, waits and gathers. Returns whether there may be more. */
bool stream_run(batch_stream *self, int64_t count);

void stream_forget(batch_stream *self);

static inline const char *report_note(const batch_report *report)
{
    return (const char *)(report->result + report->result_size);
}

#endif
