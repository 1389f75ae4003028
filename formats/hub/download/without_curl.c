/* Stands in for the hub in a build without libcurl, which still opens the models that are cached. */
#include "formats/hub/download/blob.h"

remote *remote_open(mr_context *mr, arena *memory, const char *name)
{
    (void)mr, (void)name;
    error_set(memory->error, MR_UNSUPPORTED,
              "this Millrace was built without libcurl, so it cannot download; build it with -Dcurl=enabled, "
              "or give a folder");
    return NULL;
}

/* With no remote to be had, the rest have nothing to do. */
void remote_close(remote *self)
{
    (void)self;
}

bool remote_describe(remote *self, const char *revision, const char *name, bool is_hurried, remote_file *file)
{
    (void)self, (void)revision, (void)name, (void)is_hurried, (void)file;
    return false;
}

bool blob_fetch(mr_context *mr, const model_cache *cache, remote *hub, const remote_file *file)
{
    (void)mr, (void)cache, (void)hub, (void)file;
    return false;
}
