/* A model directory: its checkpoints, and the one writer that it may have. */
#include "checkpoints/model_dir.h"

#include "core/context/context.h"

#include <millrace/checkpoints.h>

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "ckpt-"
#define SET_ASIDE ".damaged"

const char *model_dir_path(arena *memory, const char *folder, int64_t step)
{
    return arena_format(memory, "%s/" PREFIX "%" PRId64 ".h5", folder, step);
}

static int compare_steps(const void *a, const void *b)
{
    int64_t left = ((const checkpoint_name *)a)->step;
    int64_t right = ((const checkpoint_name *)b)->step;
    return (left > right) - (left < right);
}

static bool list_with_suffix(arena *memory, const char *folder, const char *suffix, checkpoint_names *names)
{
    *names = (checkpoint_names){0};
    name_list files = {0};
    if (file_exists(folder) && !folder_list(memory, folder, &files))
        return false;
    for (size_t i = 0; i < files.count; i++) {
        const char *name = files.items[i];
        if (strncmp(name, PREFIX, strlen(PREFIX)) != 0 || !isdigit((unsigned char)name[strlen(PREFIX)]))
            continue;
        char *rest;
        int64_t step = strtoll(name + strlen(PREFIX), &rest, 10);
        if (strcmp(rest, suffix) != 0)
            continue;
        const char *path = arena_format(memory, "%s/%s", folder, name);
        if (!path || !LIST_PUSH(memory, names, (checkpoint_name){step, path}))
            return false;
    }
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, compare_steps);
    return true;
}

bool model_dir_list(arena *memory, const char *folder, checkpoint_names *names)
{
    return list_with_suffix(memory, folder, ".h5", names);
}

int64_t model_dir_newest_step(error_state *error, const char *folder)
{
    arena scratch = {.error = error};
    checkpoint_names names;
    bool any = model_dir_list(&scratch, folder, &names) && names.count;
    int64_t step = any ? names.items[names.count - 1].step : NO_CHECKPOINT;
    arena_free(&scratch);
    return step;
}

/* Returns the index of the one that it opened, or -1. */
static int64_t open_newest_of(mr_context *mr, checkpoint_names names, checkpoint *opened)
{
    for (size_t i = names.count; i-- > 0;) {
        if (checkpoint_open(opened, &mr->error, names.items[i].path, mr->check_files))
            return (int64_t)i;
        checkpoint_close(opened);
        if (mr->error.code != MR_BAD_DATA)
            break;
        mr_log(mr, MR_LOG_WARNING, "%s%s", mr->error.message, i ? "; trying the one before" : "");
        error_clear(&mr->error);
    }
    return -1;
}

/* Only once an older checkpoint has opened, so that the folder never looks unused. */
static bool set_aside(arena *scratch, checkpoint_names names, size_t first)
{
    for (size_t i = first; i < names.count; i++) {
        const char *aside = arena_format(scratch, "%s" SET_ASIDE, names.items[i].path);
        if (!aside || !file_rename(scratch->error, names.items[i].path, aside))
            return false;
    }
    return true;
}

static bool open_newest(mr_context *mr, arena *scratch, const char *folder, bool is_writer,
                        checkpoint *opened, int64_t *step)
{
    checkpoint_names names;
    checkpoint_names damaged;
    if (!model_dir_list(scratch, folder, &names) ||
        !list_with_suffix(scratch, folder, ".h5" SET_ASIDE, &damaged))
        return false;
    int64_t index = open_newest_of(mr, names, opened);
    if (index >= 0) {
        *step = names.items[index].step;
        return !is_writer || set_aside(scratch, names, (size_t)index + 1);
    }
    if (mr->error.code == MR_IO_ERROR && names.count && !file_exists(names.items[names.count - 1].path)) {
        error_state cause = mr->error;
        error_clear(&mr->error);
        if (model_dir_newest_step(&mr->error, folder) >
            names.items[names.count - 1].step) /* the job moved on */
            return open_newest(mr, scratch, folder, is_writer, opened, step);
        error_adopt(&mr->error, &cause);
    }
    return (!names.count && !damaged.count) || FAIL(&mr->error, MR_BAD_DATA,
                                                    "%s: every checkpoint here is damaged; restore one from "
                                                    "a backup, or use another model directory "
                                                    "to start again",
                                                    folder);
}

bool model_dir_open_newest(mr_context *mr, const char *folder, bool is_writer, checkpoint *opened,
                           int64_t *step)
{
    *opened = (checkpoint){0};
    *step = NO_CHECKPOINT;
    arena scratch = {.error = &mr->error};
    bool done = open_newest(mr, &scratch, folder, is_writer, opened, step);
    arena_free(&scratch);
    return done;
}

bool checkpoint_open_any(mr_context *mr, const char *path, checkpoint *opened)
{
    if (!file_is_folder(path))
        return checkpoint_open(opened, &mr->error, path, mr->check_files);
    int64_t step;
    return model_dir_open_newest(mr, path, false, opened, &step) &&
           (step != NO_CHECKPOINT ||
            FAIL(&mr->error, MR_BAD_DATA, "%s: this folder holds no checkpoint", path));
}

bool path_has_checkpoint(const char *path)
{
    error_state ignored = {0};
    if (file_is_folder(path))
        return model_dir_newest_step(&ignored, path) != NO_CHECKPOINT;
    char head[64];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    ssize_t size = read(descriptor, head, sizeof head);
    close(descriptor);
    return size > 0 && checkpoint_has_signature(head, (size_t)size);
}

/* Only the directory's writer writes checkpoints, so one that is unfinished is dead wherever it came from. */
static bool prepare_for_writing(error_state *error, const char *folder)
{
    arena scratch = {.error = error};
    name_list files;
    const char *probe = model_dir_path(&scratch, folder, INT64_MAX);
    bool clean = probe && folder_list(&scratch, folder, &files);
    for (size_t i = 0; clean && i < files.count; i++) {
        if (strncmp(files.items[i], PREFIX, strlen(PREFIX)) != 0 || !file_is_temporary(files.items[i]))
            continue;
        const char *path = arena_format(&scratch, "%s/%s", folder, files.items[i]);
        clean = path && file_remove(error, path);
    }
    clean = clean && file_check_writable(error, probe);
    arena_free(&scratch);
    return clean;
}

int model_dir_lock(error_state *error, const char *folder, double patience)
{
    if (!folder_create(error, folder))
        return -1;
    int lock = folder_lock(error, folder, patience);
    if (lock == FOLDER_IS_TAKEN)
        error_set(error, MR_IO_ERROR,
                  "%s: another job is training in this model directory; stop it, or use another", folder);
    if (lock >= 0 && prepare_for_writing(error, folder))
        return lock;
    folder_unlock(lock);
    return -1;
}

bool model_dir_has_writer(const char *folder)
{
    return folder_is_locked(folder);
}

bool model_dir_prune(error_state *error, const char *folder, int keep)
{
    arena scratch = {.error = error};
    checkpoint_names names;
    bool pruned = model_dir_list(&scratch, folder, &names);
    for (size_t i = 0; pruned && i + (size_t)keep < names.count; i++)
        pruned = file_remove(error, names.items[i].path);
    arena_free(&scratch);
    return pruned;
}

const mr_checkpoint_info *const *mr_checkpoints(mr_context *mr, const char *model_dir)
{
    if (object_ready(mr) && (!model_dir || !file_is_folder(model_dir)))
        error_set(&mr->error, MR_IO_ERROR, "%s: there is no such model directory",
                  model_dir ? model_dir : "");
    object *owner = object_new(mr, sizeof *owner, NULL);
    checkpoint_names names;
    if (!owner || !model_dir_list(&owner->memory, model_dir, &names))
        return NULL;
    const mr_checkpoint_info **list = arena_allocate(&owner->memory, names.count + 1, sizeof *list);
    for (size_t i = 0; list && i < names.count; i++) {
        error_state problem = {0};
        checkpoint opened;
        bool sound = checkpoint_open(&opened, &problem, names.items[i].path, mr->check_files);
        checkpoint_close(&opened);
        mr_checkpoint_info info = {names.items[i].path, names.items[i].step,
                                   sound ? NULL : arena_string(&owner->memory, problem.message)};
        list[i] = arena_copy(&owner->memory, &info, 1, sizeof info);
    }
    return object_ready(mr) ? list : NULL;
}
