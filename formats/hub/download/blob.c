/* Bringing one file from the hub into the cache. */
#include "formats/hub/download/blob.h"

#include "core/base/threads/clock.h"
#include "core/context/context.h"
#include "core/storage/file.h"
#include "formats/hub/download/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEGABYTE 1e6
#define BAR_SECONDS 0.2
#define LINE_SECONDS 10.0 /* between reports where no bar can be drawn */

typedef struct partial_blob {
    remote_sink sink;
    mr_context *mr;
    error_state *error;
    const remote_file *file;
    const char *path;
    int descriptor;
    double last_report;
} partial_blob;

static void report_progress(partial_blob *self)
{
    bool is_bar = context_shows_bar(self->mr);
    if (self->file->size <= 0 || clock_seconds() - self->last_report < (is_bar ? BAR_SECONDS : LINE_SECONDS))
        return;
    self->last_report = clock_seconds();
    mr_log(self->mr, is_bar ? MR_LOG_PROGRESS : MR_LOG_INFO, "%s: %.0f%% of %.1f MB", self->file->name,
           100 * (double)self->sink.size / (double)self->file->size, (double)self->file->size / MEGABYTE);
}

static bool write_piece(remote_sink *sink, int64_t offset, const void *bytes, size_t size)
{
    partial_blob *self = (partial_blob *)sink;
    if (offset != sink->size && ftruncate(self->descriptor, offset) != 0)
        return file_fail(self->error, self->path, "write it");
    sink->size = offset + (int64_t)size;
    report_progress(self);
    return file_append(self->error, self->path, self->descriptor, bytes, size);
}

/* -1 if there is no such file. */
static int64_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

static void announce(const partial_blob *self)
{
    double size = (double)self->file->size / MEGABYTE;
    if (self->sink.size)
        mr_log(self->mr, MR_LOG_INFO, "continuing %s after %.1f MB", self->file->name,
               (double)self->sink.size / MEGABYTE);
    else if (self->file->size >= 0)
        mr_log(self->mr, size >= 1 ? MR_LOG_INFO : MR_LOG_DEBUG, "downloading %s (%.1f MB)", self->file->name,
               size);
}

/* What an earlier run left may be damaged, so a wrong hash earns one fresh start. */
static bool complete(partial_blob *self, remote *hub)
{
    for (int round = 0; round < 2; round++) {
        announce(self);
        if (!remote_read(hub, self->file, &self->sink))
            return false;
        if (digest_matches(self->error, self->path, self->file->hash))
            return file_sync(self->error, self->path, self->descriptor);
        if (self->error->code || !write_piece(&self->sink, 0, "", 0))
            return false;
    }
    return FAIL(
        self->error, MR_BAD_DATA,
        "%s arrived twice with another hash than the hub gives for it; check HF_ENDPOINT and any proxy",
        self->file->name);
}

/* Without a lock the partial file is this process's own, and nobody continues it. */
static bool download(mr_context *mr, arena *memory, remote *hub, const remote_file *file, const char *blob,
                     bool is_locked)
{
    partial_blob self = {{.write = write_piece}, mr, memory->error, file, .last_report = clock_seconds()};
    self.path = is_locked
                    ? arena_format(memory, "%s.incomplete", blob)
                    : arena_format(memory, "%s.%d-%.6f.incomplete", blob, gettid(), clock_calendar_seconds());
    self.descriptor = self.path ? file_open_to_append(self.error, self.path) : -1;
    if (self.descriptor < 0)
        return false;
    self.sink.size = size_of(self.path);
    bool is_done = complete(&self, hub) && file_rename(self.error, self.path, blob);
    close(self.descriptor);
    if (!is_done && (!is_locked || !self.sink.size))
        unlink(self.path);
    return is_done;
}

/* Python locks with flock too. False if the file system has no locks. */
static bool await_lock(mr_context *mr, int lock, const char *name)
{
    if (flock(lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return false;
    mr_log(mr, MR_LOG_INFO, "waiting for another process that is downloading %s", name);
    while (flock(lock, LOCK_EX) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool blob_fetch(mr_context *mr, const model_cache *cache, remote *hub, const remote_file *file)
{
    arena *memory = cache->memory;
    const char *blobs = arena_format(memory, "%s/blobs", cache->folder);
    const char *blob = arena_format(memory, "%s/blobs/%s", cache->folder, file->hash);
    const char *lock_path = arena_format(memory, "%s/%s.lock", cache->locks, file->hash);
    if (!blobs || !blob || !lock_path || !folder_create(memory->error, blobs) ||
        !folder_create(memory->error, cache->locks))
        return false;
    int lock = file_open_to_append(memory->error, lock_path);
    if (lock < 0)
        return false;
    bool is_locked = await_lock(mr, lock, file->name);
    bool is_there = size_of(blob) >= 0 && (file->size < 0 || size_of(blob) == file->size);
    bool is_done = (is_there || download(mr, memory, hub, file, blob, is_locked)) &&
                   cache_link(cache, file->name, file->hash);
    close(lock);
    return is_done;
}
