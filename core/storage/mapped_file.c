/* A file that is read where it lies in the system's cache. */
#include "core/storage/mapped_file.h"

#include "core/storage/file.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    HASHED_AT_ONCE = 1 << 22 /* Checkpoints store the hash, which depends on this */
};

/* Links stay, since a cache's have the telling names. */
static const char *absolute(arena *memory, const char *path)
{
    char folder[PATH_MAX];
    return *path == '/' || !getcwd(folder, sizeof folder) ? path
                                                          : arena_format(memory, "%s/%s", folder, path);
}

static void unmap(void *handle)
{
    mapped_file *file = handle;
    if (file->bytes)
        munmap((void *)file->bytes, file->size);
}

mapped_file *mapped_file_open(mr_context *mr, const char *path)
{
    mapped_file *file = object_new(mr, sizeof *file, unmap);
    int descriptor = file ? file_open(file->base.memory.error, path, &file->size) : -1;
    if (descriptor < 0)
        return NULL;
    void *bytes = file->size ? mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
    if (bytes == MAP_FAILED)
        file_fail(file->base.memory.error, path, "map it into memory");
    else
        file->bytes = bytes;
    close(descriptor);
    file->path = arena_string(&file->base.memory, path);
    file->absolute_path = file->path ? absolute(&file->base.memory, file->path) : NULL;
    return object_ready(file) ? file : NULL;
}

void mapped_file_release(const mapped_file *file, size_t offset, size_t size)
{
    size_t before = offset % (size_t)sysconf(_SC_PAGESIZE);
    (void)madvise((void *)(file->bytes + offset - before), size + before, MADV_DONTNEED);
}

uint64_t mapped_file_hash(mapped_file *file)
{
    if (file->hash)
        return file->hash;
    uint64_t hash = 0;
    for (size_t offset = 0; offset < file->size; offset += HASHED_AT_ONCE) {
        size_t size = file->size - offset < HASHED_AT_ONCE ? file->size - offset : HASHED_AT_ONCE;
        hash = XXH3_64bits_withSeed(file->bytes + offset, size, hash);
        mapped_file_release(file, offset, size);
    }
    return file->hash = hash | 1;
}
