/* The files that a dataset reads: what depends on them, and what must not replace them. */
#include "data/engine/dataset.h"

#include <sys/stat.h>

void dataset_add_file(mr_dataset *self, const char *path)
{
    if (object_ready(self))
        (void)LIST_PUSH(&self->base.memory, &self->files, path);
}

static const char *find_file(const mr_dataset *self, const struct stat *wanted)
{
    for (size_t i = 0; i < self->files.count; i++) {
        struct stat status;
        if (stat(self->files.items[i], &status) == 0 && status.st_dev == wanted->st_dev &&
            status.st_ino == wanted->st_ino)
            return self->files.items[i];
    }
    const char *found = NULL;
    for (size_t i = 0; !found && i < self->inputs.count; i++)
        found = find_file(self->inputs.items[i], wanted);
    return found;
}

bool dataset_check_output(const mr_dataset *self, const char *path)
{
    struct stat status;
    const char *input = stat(path, &status) == 0 ? find_file(self, &status) : NULL;
    return !input || FAIL(dataset_error(self), MR_INVALID_ARGUMENT,
                          "%s: this would replace the input %s; choose another name", path, input);
}

static uint64_t mix_time(uint64_t hash, struct timespec time)
{
    return random_mix(random_mix(hash, (uint64_t)time.tv_sec), (uint64_t)time.tv_nsec);
}

/* Copying can keep the time of modification, but nothing keeps the time of the last change. */
static uint64_t mix_file(uint64_t hash, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return hash;
    return mix_time(mix_time(random_mix(hash, (uint64_t)status.st_size), status.st_mtim), status.st_ctim);
}

uint64_t dataset_stamp(const mr_dataset *self)
{
    uint64_t hash = self->kind->hash_whole ? self->kind->hash_whole(self) : self->reading_hash;
    if (self->calls_program)
        hash = mix_file(hash, "/proc/self/exe");
    for (size_t i = 0; i < self->files.count; i++)
        hash = mix_file(hash, self->files.items[i]);
    for (size_t i = 0; i < self->inputs.count; i++)
        hash = random_mix(hash, dataset_stamp(self->inputs.items[i]));
    return hash;
}
