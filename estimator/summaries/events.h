/* A folder of TensorBoard scalars. It holds one event file of ours, in which steps never go back. */
#ifndef ESTIMATOR_SUMMARIES_EVENTS_H
#define ESTIMATOR_SUMMARIES_EVENTS_H

#include "core/storage/tfrecord.h"

typedef struct event_scalar {
    const char *tag;
    int64_t step;
    double value;
} event_scalar;
typedef LIST(event_scalar) event_scalars;

/* The scalars in the order of writing, up to the first damaged record. A missing folder has none. */
bool events_read(arena *memory, const char *folder, event_scalars *scalars);

/* Moves our files, if there are any, to another folder, which it makes. */
bool events_move(error_state *error, const char *folder, const char *to);

/* It has the folder to itself until it is closed. All zero is closed. */
typedef struct event_writer {
    arena memory;
    const char *path;
    int lock, descriptor;
    tfrecord_tables tables;
} event_writer;

/* Makes the folder, and drops any damage and every step after `last_step`. Close it in any case. */
bool event_writer_open(event_writer *writer, error_state *error, const char *folder, int64_t last_step);

/* Scalars of one step. They reach the system at once, so they outlive the process. */
bool event_writer_add(event_writer *writer, const event_scalar *scalars, size_t count);

void event_writer_close(event_writer *writer);

#endif
