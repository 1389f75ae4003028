/* One model on the hub. Only /OWNER/NAME/resolve/REVISION/FILE is asked for, which every mirror serves. */
#ifndef FORMATS_HUB_DOWNLOAD_REMOTE_H
#define FORMATS_HUB_DOWNLOAD_REMOTE_H

#include "core/base/memory.h"

#include <millrace/context.h>

typedef struct remote remote;

typedef struct remote_file {
    const char *name;
    bool exists;               /* the rest is known only if it does */
    const char *commit, *hash; /* which have passed their checks */
    int64_t size;              /* -1 if the server does not tell */
} remote_file;

/* The context is for its log; errors are the arena's. NULL on failure. */
remote *remote_open(mr_context *mr, arena *memory, const char *name);
void remote_close(remote *self); /* NULL is ignored */

/* A missing file is no error, but a missing model or revision is. In a hurry, it tries once and briefly. */
bool remote_describe(remote *self, const char *revision, const char *name, bool is_hurried,
                     remote_file *file);

/* Where a file's bytes go. */
typedef struct remote_sink {
    int64_t size; /* that it holds; `write` keeps it up to date */
    /* `offset` is that size, or 0 to start again. It sets the arena's error if it fails. */
    bool (*write)(struct remote_sink *self, int64_t offset, const void *bytes, size_t size);
} remote_sink;

/* Gives the sink the rest of a file, and continues after interruptions. */
bool remote_read(remote *self, const remote_file *file, remote_sink *sink);

#endif
