/* Replacing a file whole or not at all, with its links and its permissions kept. */
#include "core/storage/target.h"
#include "core/storage/temporary.h"

#include <libgen.h>
#include <unistd.h>

static bool start_writing(file_writer *writer)
{
    writer->target = target_behind_links(&writer->memory, writer->path);
    char *copy = arena_string(&writer->memory, writer->target);
    char *temporary = arena_allocate(&writer->memory, PATH_MAX, 1);
    if (!copy || !temporary)
        return false;
    const char *folder = dirname(copy);
    struct stat old = {0};
    if (!target_check(writer->error, writer->path, writer->target, folder, S_IFREG, &old))
        return false;
    temporary_sweep(folder);
    writer->temporary = temporary;
    writer->descriptor = temporary_create(writer->target, old.st_mode ? old.st_mode & 0600 : 0666, temporary);
    if (writer->descriptor < 0)
        return file_fail(writer->error, writer->path, "write it");
    if (old.st_mode)
        target_copy_permissions(writer->descriptor, writer->target, &old);
    return true;
}

bool file_writer_open(file_writer *writer, error_state *error, const char *path)
{
    *writer = (file_writer){.error = error, .memory = {.error = error}, .descriptor = -1};
    writer->path = arena_string(&writer->memory, path);
    if (start_writing(writer))
        return true;
    arena_free(&writer->memory);
    return false;
}

bool file_writer_append(file_writer *writer, const void *bytes, size_t size)
{
    return file_append(writer->error, writer->path, writer->descriptor, bytes, size);
}

bool file_writer_commit(file_writer *writer)
{
    bool done = file_sync(writer->error, writer->path, writer->descriptor) &&
                file_rename(writer->error, writer->temporary, writer->target);
    file_writer_abandon(writer);
    return done;
}

void file_writer_abandon(file_writer *writer)
{
    close(writer->descriptor);
    unlink(writer->temporary);
    arena_free(&writer->memory);
}

bool file_replace(error_state *error, const char *path, const void *bytes, size_t size)
{
    file_writer writer;
    if (!file_writer_open(&writer, error, path))
        return false;
    if (file_writer_append(&writer, bytes, size))
        return file_writer_commit(&writer);
    file_writer_abandon(&writer);
    return false;
}

bool file_check_writable(error_state *error, const char *path)
{
    file_writer writer;
    if (!file_writer_open(&writer, error, path))
        return false;
    bool has_room = file_writer_append(&writer, "", 1);
    file_writer_abandon(&writer);
    return has_room;
}
