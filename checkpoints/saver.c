/* Writing checkpoints in the background, one at a time. */
#include "checkpoints/saver.h"

#include "checkpoints/model_dir.h"
#include "core/base/threads/clock.h"
#include "core/base/threads/pool.h"

#include <stdio.h>

#define SECONDS_BETWEEN_LOOKS 0.005 /* a signal handler sets the cue, and can wake nobody */

static bool await_cue(checkpoint_saver *saver)
{
    while (saver->cue && !*saver->cue && !saver->is_released) {
        if (saver->is_dismissed)
            return false;
        clock_sleep(SECONDS_BETWEEN_LOOKS);
    }
    return true;
}

static void *write_snapshot(void *argument)
{
    checkpoint_saver *saver = argument;
    checkpoint_seal(saver->bytes, saver->size);
    saver->was_withheld = !await_cue(saver);
    if (!saver->was_withheld && file_replace(&saver->error, saver->path, saver->bytes, saver->size))
        model_dir_prune(&saver->error, saver->folder, saver->keep);
    memory_free(saver->bytes);
    saver->written = true;
    return NULL;
}

bool saver_start(checkpoint_saver *saver, mr_model *model, const run_record *record, int64_t step,
                 const atomic_bool *cue)
{
    arena scratch = {.error = model->base.memory.error};
    const char *path = model_dir_path(&scratch, saver->folder, step);
    if (!path)
        return false;
    snprintf(saver->path, sizeof saver->path, "%s", path);
    arena_free(&scratch);
    saver->bytes = checkpoint_encode(model, record, saver->path, &saver->size);
    saver->step = step;
    saver->cue = cue;
    saver->is_released = saver->is_dismissed = saver->written = false;
    error_clear(&saver->error);
    saver->busy = saver->bytes && thread_start(scratch.error, &saver->thread, write_snapshot, saver);
    if (!saver->busy)
        memory_free(saver->bytes);
    return saver->busy;
}

void saver_release(checkpoint_saver *saver)
{
    saver->is_released = true;
}

bool saver_is_ready(const checkpoint_saver *saver)
{
    return saver->busy && saver->written;
}

bool saver_finish(checkpoint_saver *saver, error_state *error)
{
    saver->is_dismissed = true;
    pthread_join(saver->thread, NULL);
    saver->busy = false;
    return error_adopt(error, &saver->error);
}
