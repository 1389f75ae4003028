/* One model's place in the cache, laid out as huggingface_hub does, so that each finds the other's files.
 *
 *     models--OWNER--NAME/blobs/HASH             a file's contents
 *                         snapshots/COMMIT/FILE  a link to them
 *                         .no_exist/COMMIT/FILE  the commit has no such file
 *                         trees/COMMIT.json      all of the commit's files, if Python has listed them
 *                         refs/REVISION          the commit of a branch or a tag
 *     .locks/models--OWNER--NAME/HASH.lock       held by whoever writes that blob
 *
 * Every name must have passed its check in names.h. */
#ifndef FORMATS_HUB_DOWNLOAD_CACHE_H
#define FORMATS_HUB_DOWNLOAD_CACHE_H

#include "core/base/memory.h"

typedef struct model_cache {
    arena *memory; /* for paths and errors */
    const char *folder, *locks;
    const char *commit; /* of the snapshot in hand */
} model_cache;

typedef enum presence {
    PRESENCE_UNKNOWN,
    PRESENCE_ABSENT, /* from the commit */
    PRESENCE_REMOTE, /* the commit has it, but the cache does not */
    PRESENCE_CACHED,
} presence;

bool cache_open(model_cache *cache, arena *memory, const char *name);

/* The commit that a revision had when last seen, or NULL. */
const char *cache_commit_of(const model_cache *cache, const char *revision);

/* A path in the snapshot, which is its folder if `file` is NULL. NULL if memory ran out. */
const char *cache_path(const model_cache *cache, const char *file);

presence cache_presence(const model_cache *cache, const char *file);

/* These two only save later requests, so a cache that cannot be written is no error. */
void cache_note_absent(const model_cache *cache, const char *file);
void cache_note_revision(const model_cache *cache, const char *revision);

/* Makes the blob that has this hash a file of the snapshot. */
bool cache_link(const model_cache *cache, const char *file, const char *hash);

#endif
