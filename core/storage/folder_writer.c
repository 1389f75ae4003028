/* Replacing a folder whole or not at all. */
#include "core/storage/folder_writer.h"

#include "core/storage/target.h"
#include "core/storage/temporary.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A rename takes a path that ends with the folder's own name: no slash, dot or link. */
static const char *find_target(arena *memory, const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        return arena_string(memory, real);
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return target_behind_links(memory, arena_format(memory, "%.*s", (int)length, path));
}

/* Relative paths, the user's shell's too, would lead nowhere afterwards. */
static bool check_not_current(const folder_writer *writer)
{
    char current[PATH_MAX];
    size_t length = strlen(writer->target);
    if (!length || !getcwd(current, sizeof current) || strncmp(current, writer->target, length) != 0 ||
        (current[length] && current[length] != '/'))
        return true;
    return FAIL(writer->error, MR_IO_ERROR,
                "%s: cannot replace the current folder, or one that holds it; give another name",
                writer->path);
}

static bool make_temporary(folder_writer *writer, const struct stat *old)
{
    writer->temporary = arena_format(&writer->memory, "%s" TEMPORARY_FOLDER_SUFFIX, writer->claim);
    if (!writer->temporary || !folder_create(writer->error, writer->temporary))
        return false;
    if (!old->st_mode)
        return true;
    int descriptor = open(writer->temporary, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return file_fail(writer->error, writer->path, "write it");
    target_copy_permissions(descriptor, writer->target, old);
    close(descriptor);
    return true;
}

static bool start_writing(folder_writer *writer)
{
    writer->target = find_target(&writer->memory, writer->path);
    char *copy = arena_string(&writer->memory, writer->target);
    char *claim = arena_allocate(&writer->memory, PATH_MAX, 1);
    if (!copy || !claim)
        return false;
    const char *parent = dirname(copy);
    struct stat old = {0};
    if (!check_not_current(writer) || !folder_create(writer->error, parent) ||
        !target_check(writer->error, writer->target, writer->target, parent, S_IFDIR, &old))
        return false;
    temporary_sweep(parent);
    writer->descriptor = temporary_create(writer->target, 0666, claim);
    if (writer->descriptor < 0)
        return file_fail(writer->error, writer->path, "write it");
    writer->claim = claim;
    return make_temporary(writer, &old);
}

bool folder_writer_open(folder_writer *writer, error_state *error, const char *path)
{
    *writer = (folder_writer){.error = error, .memory = {.error = error}, .descriptor = -1};
    writer->path = arena_string(&writer->memory, path);
    if (writer->path && start_writing(writer))
        return true;
    folder_writer_abandon(writer);
    return false;
}

/* While it is the only whole one, the old folder has a name that no sweep removes. */
static bool exchange_in_steps(folder_writer *writer)
{
    const char *previous = arena_format(&writer->memory, "%s.previous", writer->claim);
    if (!previous)
        return false;
    if (file_rename(writer->error, writer->target, previous) &&
        file_rename(writer->error, writer->temporary, writer->target))
        return file_rename(writer->error, previous, writer->temporary);
    file_rename(writer->error, previous, writer->target);
    return false;
}

/* The contents were synced as they were written. Afterwards any old folder has the temporary name. */
static bool put_in_place(folder_writer *writer)
{
    if (!file_is_folder(writer->target))
        return file_rename(writer->error, writer->temporary, writer->target);
    error_state problem = {0};
    return file_exchange(&problem, writer->temporary, writer->target) ||
           (error_adopt(writer->error, &problem) && exchange_in_steps(writer));
}

bool folder_writer_commit(folder_writer *writer)
{
    bool done = put_in_place(writer);
    folder_writer_abandon(writer);
    return done;
}

void folder_writer_abandon(folder_writer *writer)
{
    if (writer->claim) {
        bool is_gone = !writer->temporary || folder_discard(writer->temporary);
        close(writer->descriptor);
        if (is_gone) /* otherwise a later sweep tries again */
            unlink(writer->claim);
    }
    arena_free(&writer->memory);
}
