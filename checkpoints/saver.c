/* Writing checkpoints in the background, one at a time. */
#include "checkpoints/saver.h"

#include "checkpoints/model_dir.h"
#include "core/base/threads/pool.h"

#include <stdio.h>

static void *write_snapshot(void *argument)
{
    checkpoint_saver *saver = argument;
    checkpoint_seal(saver->bytes, saver->size);
    if (file_replace(&saver->error, saver->path, saver->bytes, saver->size))
        model_dir_prune(&saver->error, saver->folder, saver->keep);
    memory_free(saver->bytes);
    saver->written = true;
    return NULL;
}

bool saver_start(checkpoint_saver *saver, mr_model *model, const run_record *record, int64_t step)
{
    arena scratch = {.error = model->base.memory.error};
    const char *path = model_dir_path(&scratch, saver->folder, step);
    if (!path)
        return false;
    snprintf(saver->path, sizeof saver->path, "%s", path);
    arena_free(&scratch);
    saver->bytes = checkpoint_encode(model, record, saver->path, &saver->size);
    saver->written = false;
    error_clear(&saver->error);
    saver->busy = saver->bytes && thread_start(scratch.error, &saver->thread, write_snapshot, saver);
    if (!saver->busy)
        memory_free(saver->bytes);
    return saver->busy;
}

bool saver_is_ready(const checkpoint_saver *saver)
{
    return saver->busy && saver->written;
}

bool saver_finish(checkpoint_saver *saver, error_state *error)
{
    pthread_join(saver->thread, NULL);
    saver->busy = false;
    return error_adopt(error, &saver->error);
}
