/* Writing checkpoints in the background, one at a time. */
#ifndef CHECKPOINTS_SAVER_H
#define CHECKPOINTS_SAVER_H

#include "checkpoints/checkpoint.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

/* Start one as `checkpoint_saver saver = {.folder = folder, .keep = 5}`. */
typedef struct checkpoint_saver {
    const char *folder;
    int keep;
    char path[PATH_MAX]; /* of the checkpoint that was started last */
    bool busy;           /* from saver_start until saver_finish */

    pthread_t thread;
    void *bytes;
    size_t size;
    error_state error;
    atomic_bool written;
} checkpoint_saver;

/* Takes a snapshot, and starts to write it. The saver must not be busy. */
bool saver_start(checkpoint_saver *saver, mr_model *model, const run_record *record, int64_t step);

/* Whether saver_finish has a result that it need not wait for. */
bool saver_is_ready(const checkpoint_saver *saver);

/* Waits for a busy saver. Returns whether its checkpoint is on disk and the old ones are gone. */
bool saver_finish(checkpoint_saver *saver, error_state *error);

#endif
