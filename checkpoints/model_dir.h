/* A model directory: its checkpoints, and the one writer that it may have. */
#ifndef CHECKPOINTS_MODEL_DIR_H
#define CHECKPOINTS_MODEL_DIR_H

#include "checkpoints/checkpoint.h"
#include "core/storage/lock.h"

#define NO_CHECKPOINT (-1)

typedef struct checkpoint_name {
    int64_t step;
    const char *path;
} checkpoint_name;
typedef LIST(checkpoint_name) checkpoint_names;

const char *model_dir_path(arena *memory, const char *folder, int64_t step);

/* Oldest first. A folder that does not exist has none. */
bool model_dir_list(arena *memory, const char *folder, checkpoint_names *names);

/* The step in the newest checkpoint's name, sound or not; NO_CHECKPOINT if there is none, or on failure. */
int64_t model_dir_newest_step(error_state *error, const char *folder);

/* Opens the newest sound checkpoint, with a warning for each newer one; the writer also sets those aside.
 * `step` is NO_CHECKPOINT if the folder has none. It is an error if it has some and none is sound. Close the
 * checkpoint in any case. */
bool model_dir_open_newest(mr_context *mr, const char *folder, bool is_writer, checkpoint *opened,
                           int64_t *step);

/* For mr_model_load and warm starts: opens a checkpoint, or a model directory's newest sound one. */
bool checkpoint_open_any(mr_context *mr, const char *path, checkpoint *opened);

/* Whether a path is a checkpoint, or a folder that holds one. */
bool path_has_checkpoint(const char *path);

/* Makes the folder, becomes its writer, and clears away what a crash left. Returns a lock for folder_unlock,
 * or -1. It waits up to `patience` seconds for another writer to end. */
int model_dir_lock(error_state *error, const char *folder, double patience);
bool model_dir_has_writer(const char *folder);

/* Removes all but the newest checkpoints. */
bool model_dir_prune(error_state *error, const char *folder, int keep);

#endif
