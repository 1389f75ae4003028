/* Replacing a file whole or not at all, with its links and its permissions kept. */
#include "core/storage/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_LIST "system.posix_acl_access"

enum {
    MOST_LINKS = 40
};

/* Unlike realpath, this also follows a link to a file that is yet to be made. */
static const char *follow_links(arena *memory, const char *path)
{
    for (int i = 0; path && i < MOST_LINKS; i++) {
        char link[PATH_MAX];
        ssize_t length = readlink(path, link, sizeof link);
        if (length <= 0)
            break;
        const char *slash = link[0] == '/' ? NULL : strrchr(path, '/');
        path = arena_format(memory, "%.*s%.*s", slash ? (int)(slash + 1 - path) : 0, path, (int)length, link);
    }
    return path;
}

static uint64_t attributes_of(const char *path)
{
    struct statx status;
    return statx(AT_FDCWD, path, 0, 0, &status) == 0 ? status.stx_attributes : 0;
}

/* Why an existing file must not be replaced by a rename, or cannot be; NULL if it can. */
static const char *obstacle(const char *target, const struct stat *old, const char *folder)
{
    if (!S_ISREG(old->st_mode))
        return S_ISDIR(old->st_mode) ? "it is a folder; give a file's name"
                                     : "it is a device or a pipe; give a file's name";
    uint64_t attributes = attributes_of(target);
    if (faccessat(AT_FDCWD, target, W_OK, AT_EACCESS) != 0 || attributes & STATX_ATTR_APPEND)
        return "it is read-only; change its permissions, or give another name";
    if (attributes & STATX_ATTR_MOUNT_ROOT)
        return "it is mounted by itself, so it cannot be replaced; mount its folder instead";
    struct stat parent;
    uid_t user = geteuid();
    if (stat(folder, &parent) == 0 && parent.st_mode & S_ISVTX && user && user != old->st_uid &&
        user != parent.st_uid)
        return "in this folder only its owner may replace it; give another name";
    return NULL;
}

/* `old` is left zero if there is no such file yet. */
static bool check_target(file_writer *writer, const char *folder, struct stat *old)
{
    if (!*writer->path)
        return FAIL(writer->error, MR_IO_ERROR, "cannot write a file whose name is empty");
    bool exists = stat(writer->path, old) == 0;
    if (!exists && errno != ENOENT)
        return file_fail(writer->error, writer->path, "write it");
    const char *reason = attributes_of(folder) & STATX_ATTR_APPEND
                             ? "its folder is append-only; choose another"
                         : exists ? obstacle(writer->target, old, folder)
                                  : NULL;
    return !reason || FAIL(writer->error, MR_IO_ERROR, "%s: cannot write it: %s", writer->path, reason);
}

/* As far as the system allows. Where it does not, the file is the more private for it. */
static void copy_permissions(int descriptor, const char *target, const struct stat *old)
{
    bool has_group =
        fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    char list[4096];
    ssize_t size = getxattr(target, ACCESS_LIST, list, sizeof list);
    bool has_list = size > 0 || (size < 0 && errno == ERANGE);
    if (has_group && size > 0 && fsetxattr(descriptor, ACCESS_LIST, list, (size_t)size, 0) == 0)
        return;
    fremovexattr(descriptor, ACCESS_LIST); /* which the folder may have handed down */
    mode_t mode = old->st_mode & 0777;
    fchmod(descriptor, has_group && !has_list ? mode : mode & (0707 | mode << 3));
}

static bool start_writing(file_writer *writer)
{
    writer->target = follow_links(&writer->memory, writer->path);
    char *copy = arena_string(&writer->memory, writer->target);
    char *temporary = arena_allocate(&writer->memory, PATH_MAX, 1);
    if (!copy || !temporary)
        return false;
    const char *folder = dirname(copy);
    struct stat old = {0};
    if (!check_target(writer, folder, &old))
        return false;
    temporary_sweep(folder);
    writer->temporary = temporary;
    writer->descriptor = temporary_create(writer->target, old.st_mode ? old.st_mode & 0600 : 0666, temporary);
    if (writer->descriptor < 0)
        return file_fail(writer->error, writer->path, "write it");
    if (old.st_mode)
        copy_permissions(writer->descriptor, writer->target, &old);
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
