/* Files: the one seam that reading and durable writing pass through. */
#include "core/storage/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEMPORARY_SUFFIX ".millrace-partial" /* leftovers are removed, so no other program may use it */

static bool system_error(error_state *error, const char *path, const char *action)
{
    int cause = errno;
    const char *advice = cause == ENOSPC || cause == EDQUOT || cause == EFBIG
                             ? "; free some space and run again"
                         : cause == EACCES || cause == EROFS   ? "; check its permissions"
                         : cause == ENOENT || cause == ENOTDIR ? "; check the path"
                                                               : "";
    return FAIL(error, MR_IO_ERROR, "%s: cannot %s: %s%s", path, action, strerror(cause), advice);
}

int file_open(error_state *error, const char *path, size_t *size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a named pipe must not hang us */
    if (descriptor < 0) {
        system_error(error, path, "open it");
        return -1;
    }
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        *size = (size_t)status.st_size;
        return descriptor;
    }
    close(descriptor);
    error_set(error, MR_IO_ERROR, "%s: this is not a regular file", path);
    return -1;
}

bool file_read_at(error_state *error, const char *path, int descriptor, size_t offset, void *bytes,
                  size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return FAIL(error, MR_BAD_DATA,
                        "%s: the file is truncated (cut short); copy or download it again", path);
        if (got < 0 && errno != EINTR)
            return system_error(error, path, "read it");
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static void *read_contents(error_state *error, const char *path, int descriptor, size_t limit, size_t size)
{
    if (size > limit) {
        error_set(error, MR_UNSUPPORTED, "%s: its %zu bytes are over the limit of %zu", path, size, limit);
        return NULL;
    }
    char *bytes = memory_resize(error, NULL, size + 1, 1);
    if (bytes && file_read_at(error, path, descriptor, 0, bytes, size)) {
        bytes[size] = '\0';
        return bytes;
    }
    memory_free(bytes);
    return NULL;
}

void *file_read(error_state *error, const char *path, size_t limit, size_t *size)
{
    int descriptor = file_open(error, path, size);
    if (descriptor < 0)
        return NULL;
    void *bytes = read_contents(error, path, descriptor, limit, *size);
    close(descriptor);
    return bytes;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

bool file_is_temporary(const char *name)
{
    return file_has_suffix(name, TEMPORARY_SUFFIX);
}

/* A rename would put a plain file in the place of a device or a pipe. */
static bool check_replaceable(error_state *error, const char *path)
{
    if (!*path)
        return FAIL(error, MR_IO_ERROR, "cannot write a file whose name is empty");
    struct stat status;
    return stat(path, &status) != 0 || S_ISREG(status.st_mode) ||
           FAIL(error, MR_IO_ERROR, "%s: cannot write it: it is %s; give a file's name", path,
                S_ISDIR(status.st_mode) ? "a folder" : "a device or a pipe");
}

bool file_writer_open(file_writer *writer, error_state *error, const char *path)
{
    *writer = (file_writer){.error = error, .memory = {.error = error}, .descriptor = -1};
    if (!check_replaceable(error, path))
        return false;
    writer->path = arena_string(&writer->memory, path);
    /* The thread's number keeps concurrent writers of one path apart. */
    writer->temporary = arena_format(&writer->memory, "%s.%d" TEMPORARY_SUFFIX, path, (int)gettid());
    if (writer->path && writer->temporary) {
        writer->descriptor = open(writer->temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        if (writer->descriptor >= 0)
            return true;
        system_error(error, path, "write it");
    }
    arena_free(&writer->memory);
    return false;
}

int file_open_to_append(error_state *error, const char *path)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (descriptor < 0)
        system_error(error, path, "write it");
    return descriptor;
}

bool file_append(error_state *error, const char *path, int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return system_error(error, path, "write it");
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool file_sync(error_state *error, const char *path, int descriptor)
{
    return fsync(descriptor) == 0 || system_error(error, path, "write it");
}

bool file_writer_append(file_writer *writer, const void *bytes, size_t size)
{
    return file_append(writer->error, writer->path, writer->descriptor, bytes, size);
}

static bool sync_parent(error_state *error, const char *path)
{
    arena scratch = {.error = error};
    char *copy = arena_string(&scratch, path);
    if (!copy)
        return false;
    const char *folder = dirname(copy);
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* EINVAL: this file system has no way to sync a folder. */
    bool synced = (descriptor >= 0 && (fsync(descriptor) == 0 || errno == EINVAL)) ||
                  system_error(error, folder, "sync it");
    if (descriptor >= 0)
        close(descriptor);
    arena_free(&scratch);
    return synced;
}

bool file_writer_commit(file_writer *writer)
{
    bool done = file_sync(writer->error, writer->path, writer->descriptor) &&
                file_rename(writer->error, writer->temporary, writer->path);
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
    file_writer_abandon(&writer);
    return true;
}

bool file_rename(error_state *error, const char *from, const char *to)
{
    return rename(from, to) == 0 ? sync_parent(error, to) : system_error(error, to, "put it in place");
}

bool file_remove(error_state *error, const char *path)
{
    return unlink(path) == 0 || errno == ENOENT || system_error(error, path, "remove it");
}

static bool create_one_folder(error_state *error, const char *path)
{
    if (mkdir(path, 0777) == 0)
        return sync_parent(error, path);
    int cause = errno;
    if (file_is_folder(path))
        return true;
    errno = cause == EEXIST ? ENOTDIR : cause;
    return system_error(error, path, "make this folder");
}

bool folder_create(error_state *error, const char *path)
{
    arena scratch = {.error = error};
    char *prefix = arena_string(&scratch, path);
    bool made = prefix != NULL;
    for (size_t i = 0; made && path[i]; i++) {
        if (i == 0 || path[i] != '/')
            continue;
        prefix[i] = '\0';
        made = create_one_folder(error, prefix);
        prefix[i] = '/';
    }
    arena_free(&scratch);
    return made && create_one_folder(error, path);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void name_list_sort(name_list *names)
{
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, compare_names);
}

bool folder_list(arena *memory, const char *path, name_list *names)
{
    *names = (name_list){0};
    DIR *folder = opendir(path);
    if (!folder)
        return system_error(memory->error, path, "list this folder");
    bool listed = true;
    for (const struct dirent *entry; listed && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        const char *name = arena_string(memory, entry->d_name);
        listed = name && LIST_PUSH(memory, names, name);
    }
    closedir(folder);
    name_list_sort(names);
    return listed;
}
