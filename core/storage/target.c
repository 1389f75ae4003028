/* What a writer replaces: finding it, telling whether it may be replaced, and keeping its permissions. */
#include "core/storage/target.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCESS_LIST "system.posix_acl_access"

enum {
    MOST_LINKS = 40
};

const char *target_behind_links(arena *memory, const char *path)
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

/* Why what exists must not be replaced by a rename, or cannot be; NULL if it can. */
static const char *obstacle(const char *target, const struct stat *old, const char *folder, mode_t kind)
{
    if (kind == S_IFDIR && !S_ISDIR(old->st_mode))
        return "it is a file; give a folder's name";
    if (kind == S_IFREG && !S_ISREG(old->st_mode))
        return S_ISDIR(old->st_mode) ? "it is a folder; give a file's name"
                                     : "it is a device or a pipe; give a file's name";
    uint64_t attributes = attributes_of(target);
    if (faccessat(AT_FDCWD, target, W_OK, AT_EACCESS) != 0 || attributes & STATX_ATTR_APPEND)
        return "it is read-only; change its permissions, or give another name";
    if (attributes & STATX_ATTR_MOUNT_ROOT)
        return kind == S_IFDIR
                   ? "it is a mount point, so it cannot be replaced; give a folder inside it"
                   : "it is mounted by itself, so it cannot be replaced; mount its folder instead";
    struct stat parent;
    uid_t user = geteuid();
    if (stat(folder, &parent) == 0 && parent.st_mode & S_ISVTX && user && user != old->st_uid &&
        user != parent.st_uid)
        return "in this folder only its owner may replace it; give another name";
    return NULL;
}

bool target_check(error_state *error, const char *path, const char *target, const char *folder, mode_t kind,
                  struct stat *old)
{
    if (!*path)
        return FAIL(error, MR_IO_ERROR, "cannot write a %s whose name is empty",
                    kind == S_IFDIR ? "folder" : "file");
    bool exists = stat(path, old) == 0;
    if (!exists && errno != ENOENT)
        return file_fail(error, path, "write it");
    const char *reason = attributes_of(folder) & STATX_ATTR_APPEND
                             ? "its folder is append-only; choose another"
                         : exists ? obstacle(target, old, folder, kind)
                                  : NULL;
    return !reason || FAIL(error, MR_IO_ERROR, "%s: cannot write it: %s", path, reason);
}

void target_copy_permissions(int descriptor, const char *target, const struct stat *old)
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
