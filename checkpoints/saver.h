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
    int64_t step;
    bool busy;         /* from saver_start until saver_finish */
    bool is_in_place;  /* it has no snapshot, so the model and the record must stay as they are until then */
    bool was_withheld; /* after saver_finish: its cue never came */

    pthread_t thread;
    arena memory;
    piece_list pieces;
    void *snapshot; /* if they are a copy */
    error_state error;
    const atomic_bool *cue;
    atomic_bool is_released, is_dismissed, written;
} checkpoint_saver;

/* Takes a snapshot, and starts to write it; with a cue, only if that is set or saver_release is called before
 * saver_finish. The saver must not be busy. Without a cue, a checkpoint that would take much memory is
 * written in place instead. */
bool saver_start(checkpoint_saver *saver, mr_model *model, const run_record *record, int64_t step,
                 const atomic_bool *cue);
void saver_release(checkpoint_saver *saver);

/* Starts to write with no snapshot. */
bool saver_start_in_place(checkpoint_saver *saver, mr_model *model, const run_record *record, int64_t step);

/* Whether saver_finish has a result that it need not wait for. */
bool saver_is_ready(const checkpoint_saver *saver);

/* Waits for a busy saver. Unless it was withheld, its checkpoint is then on disk and the old ones are gone.
 */
bool saver_finish(checkpoint_saver *saver, error_state *error);

#endif
