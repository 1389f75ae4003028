/* Bringing one file from the hub into the cache. */
#ifndef FORMATS_HUB_DOWNLOAD_BLOB_H
#define FORMATS_HUB_DOWNLOAD_BLOB_H

#include "formats/hub/download/cache.h"
#include "formats/hub/download/remote.h"

/* The file appears in the snapshot only once it is whole and has its hash. It continues what an earlier run
 * left, and waits for another process that is at the same file. The context is for its log. */
bool blob_fetch(mr_context *mr, const model_cache *cache, remote *hub, const remote_file *file);

#endif
