/* Finding a model by its name: in the cache that Python's huggingface_hub shares, or else on the hub. */
#ifndef FORMATS_HUB_DOWNLOAD_DOWNLOAD_H
#define FORMATS_HUB_DOWNLOAD_DOWNLOAD_H

#include "core/base/memory.h"

#include <millrace/context.h>

/* Whether `model` is owner/name[@revision], and neither a path that exists nor one that was mistyped. */
bool hub_is_name(const char *model);

typedef struct hub_snapshot {
    const char *name;     /* owner/name */
    const char *revision; /* the commit */
    const char *folder;
} hub_snapshot;

/* Gives the folder in the cache that holds all the files which the model needs, with strings in the arena.
 * `accepts`, which may be NULL, sees the folder before any weights are fetched, and sets the context's error
 * if it refuses. A model that is cached needs no server if its revision is a commit. */
bool hub_fetch(mr_context *mr, arena *memory, const char *model,
               bool (*accepts)(const char *folder, void *user_data), void *user_data, hub_snapshot *out);

#endif
