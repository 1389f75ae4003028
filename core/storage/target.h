/* What a writer replaces: finding it, telling whether it may be replaced, and keeping its permissions. */
#ifndef CORE_STORAGE_TARGET_H
#define CORE_STORAGE_TARGET_H

#include "core/storage/file.h"

#include <sys/stat.h>

/* Unlike realpath, this also follows a link to a file that is yet to be made. NULL if memory ran out. */
const char *target_behind_links(arena *memory, const char *path);

/* Fails unless a rename may put something of a `kind`, S_IFREG or S_IFDIR, in the place of `target`, which
 * lies in `folder` and is called `path` in messages. `old` is left zero if nothing is there yet. */
bool target_check(error_state *error, const char *path, const char *target, const char *folder, mode_t kind,
                  struct stat *old);

/* As far as the system allows. Where it does not, the new file is the more private for it. */
void target_copy_permissions(int descriptor, const char *target, const struct stat *old);

#endif
