/* Files: the one seam that reading and durable writing pass through. */
#include "core/storage/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_fail(error_state *error, const char *path, const char *action)
{
    int cause = errno;
    const char *advice = cause == ENOSPC || cause == EDQUOT || cause == EFBIG
                             ? "; free some space and run again"
                         : cause == EACCES || cause == EPERM || cause == EROFS ? "; check its permissions"
                         : cause == ENOENT || cause == ENOTDIR                 ? "; check the path"
                         : cause == ENAMETOOLONG                               ? "; give a shorter name"
                         : cause == ELOOP                                      ? "; mend the link"
                                                                               : "";
    return FAIL(error, MR_IO_ERROR, "%s: cannot %s: %s%s", path, action, strerror(cause), advice);
}

int file_open(error_state *error, const char *path, size_t *size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a named pipe must not hang us */
    if (descriptor < 0) {
        file_fail(error, path, "open it");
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
            return file_fail(error, path, "read it");
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

bool file_read_head(error_state *error, const char *path, void *head, size_t *size)
{
    size_t whole;
    int descriptor = file_open(error, path, &whole);
    if (descriptor < 0)
        return false;
    *size = whole < *size ? whole : *size;
    bool read = file_read_at(error, path, descriptor, 0, head, *size);
    close(descriptor);
    return read;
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

bool file_is_in(arena *memory, const char *folder, const char *name)
{
    const char *path = arena_format(memory, "%s/%s", folder, name);
    return path && file_exists(path);
}

bool file_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_is_same(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool file_has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

int file_open_to_append(error_state *error, const char *path)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (descriptor < 0)
        file_fail(error, path, "write it");
    return descriptor;
}

bool file_append(error_state *error, const char *path, int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return file_fail(error, path, "write it");
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

static bool is_unsupported(int cause)
{
    return cause == EINVAL || cause == ENOSYS || cause == EOPNOTSUPP;
}

bool file_sync(error_state *error, const char *path, int descriptor)
{
    return fsync(descriptor) == 0 || is_unsupported(errno) || file_fail(error, path, "write it");
}

static bool sync_parent(error_state *error, const char *path)
{
    arena scratch = {.error = error};
    char *copy = arena_string(&scratch, path);
    if (!copy)
        return false;
    const char *folder = dirname(copy);
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Some file systems have no way to sync a folder, and one that may not be read cannot be synced. */
    bool synced = (descriptor >= 0 && fsync(descriptor) == 0) || is_unsupported(errno) || errno == EBADF ||
                  errno == EACCES || errno == EPERM || file_fail(error, folder, "sync it");
    if (descriptor >= 0)
        close(descriptor);
    arena_free(&scratch);
    return synced;
}

bool file_rename(error_state *error, const char *from, const char *to)
{
    return rename(from, to) == 0 ? sync_parent(error, to) : file_fail(error, to, "put it in place");
}

bool file_exchange(error_state *error, const char *first, const char *second)
{
    if (renameat2(AT_FDCWD, first, AT_FDCWD, second, RENAME_EXCHANGE) == 0)
        return sync_parent(error, second);
    return !is_unsupported(errno) && file_fail(error, second, "put it in place");
}

bool file_remove(error_state *error, const char *path)
{
    return unlink(path) == 0 || errno == ENOENT || file_fail(error, path, "remove it");
}

static bool create_one_folder(error_state *error, const char *path)
{
    if (mkdir(path, 0777) == 0)
        return sync_parent(error, path);
    int cause = errno;
    if (file_is_folder(path))
        return true;
    errno = cause == EEXIST ? ENOTDIR : cause;
    return file_fail(error, path, "make this folder");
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

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)place;
    if (kind == FTW_DP || kind == FTW_DNR)
        rmdir(path);
    else
        unlink(path);
    return 0;
}

bool folder_discard(const char *path)
{
    enum {
        MOST_DESCRIPTORS = 8
    };
    nftw(path, remove_entry, MOST_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return lstat(path, &(struct stat){0}) != 0;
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
        return file_fail(memory->error, path, "list this folder");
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
