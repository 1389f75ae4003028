/* A file that is read where it lies in the system's cache. */
#include "core/storage/mapped_file.h"

#include "core/storage/file.h"

#include <sys/mman.h>
#include <unistd.h>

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
    return object_ready(file) ? file : NULL;
}
