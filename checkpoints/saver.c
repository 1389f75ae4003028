/* Writing checkpoints in the background, one at a time. */
#include "checkpoints/saver.h"

#include "checkpoints/model_dir.h"
#include "core/base/threads/clock.h"
#include "core/base/threads/pool.h"

#include <stdio.h>

#define SECONDS_BETWEEN_LOOKS 0.005 /* a signal handler sets the cue, and can wake nobody */

/* In bytes. Past it, a pause every few minutes costs less than a copy of all the state. */
enum {
    LARGEST_SNAPSHOT = 256 << 20
};

static bool await_cue(checkpoint_saver *saver)
{
    while (saver->cue && !*saver->cue && !saver->is_released) {
        if (saver->is_dismissed)
            return false;
        clock_sleep(SECONDS_BETWEEN_LOOKS);
    }
    return true;
}

static void free_pieces(checkpoint_saver *saver)
{
    memory_free(saver->snapshot);
    saver->snapshot = NULL;
    arena_free(&saver->memory);
}

static void *write_pieces(void *argument)
{
    checkpoint_saver *saver = argument;
    checkpoint_seal(saver->pieces);
    saver->was_withheld = !await_cue(saver);
    if (!saver->was_withheld && pieces_save(&saver->error, saver->path, saver->pieces))
        model_dir_prune(&saver->error, saver->folder, saver->keep);
    free_pieces(saver);
    saver->written = true;
    return NULL;
}

static bool encode(checkpoint_saver *saver, mr_model *model, const run_record *record, int64_t step)
{
    saver->memory = (arena){.error = model->base.memory.error};
    const char *path = model_dir_path(&saver->memory, saver->folder, step);
    if (!path)
        return false;
    snprintf(saver->path, sizeof saver->path, "%s", path);
    saver->step = step;
    return checkpoint_encode(&saver->memory, model, record, saver->path, &saver->pieces);
}

static bool is_large(piece_list pieces)
{
    size_t size = 0;
    for (size_t i = 0; i < pieces.count; i++)
        size += pieces.items[i].size;
    return size > LARGEST_SNAPSHOT;
}

static bool take_snapshot(checkpoint_saver *saver)
{
    size_t size;
    saver->snapshot = pieces_join(saver->memory.error, saver->pieces, &size);
    arena_free(&saver->memory);
    saver->pieces = (piece_list){0};
    return saver->snapshot && LIST_PUSH(&saver->memory, &saver->pieces, (file_piece){saver->snapshot, size});
}

static bool start_thread(checkpoint_saver *saver, bool has_pieces, const atomic_bool *cue)
{
    saver->cue = cue;
    saver->is_in_place = !saver->snapshot;
    saver->is_released = saver->is_dismissed = saver->written = false;
    error_clear(&saver->error);
    saver->busy = has_pieces && thread_start(saver->memory.error, &saver->thread, write_pieces, saver);
    if (!saver->busy)
        free_pieces(saver);
    return saver->busy;
}

bool saver_start(checkpoint_saver *saver, mr_model *model, const run_record *record, int64_t step,
                 const atomic_bool *cue)
{
    bool is_ready =
        encode(saver, model, record, step) && ((!cue && is_large(saver->pieces)) || take_snapshot(saver));
    return start_thread(saver, is_ready, cue);
}

bool saver_start_in_place(checkpoint_saver *saver, mr_model *model, const run_record *record, int64_t step)
{
    return start_thread(saver, encode(saver, model, record, step), NULL);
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
