/* An HDF5 file's bytes, and errors that name it. */
#include "core/storage/hdf5/file/file.h"

#include <string.h>

hdf5_file *hdf5_file_new(error_state *error, const char *name)
{
    size_t length = strlen(name) + 1;
    hdf5_file *file = memory_allocate(error, 1, sizeof *file + length);
    if (!file)
        return NULL;
    file->id = file->driver = file->descriptor = -1;
    pthread_mutex_init(&file->parser.lock, NULL);
    memcpy(file->name, name, length);
    return file;
}

bool hdf5_prefix_error(error_state *error, const hdf5_file *file, const char *path)
{
    if (path)
        error_prefix(error, "\"%s\"", path);
    error_prefix(error, "%s", file->name);
    return false;
}

bool hdf5_damaged(error_state *error, const hdf5_file *file, const char *cause)
{
    return FAIL(error, MR_BAD_DATA, "%s: the file is damaged: %s; copy or download it again", file->name,
                cause);
}

bool hdf5_read_bytes(error_state *error, const hdf5_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (offset > file->size || size > file->size - offset)
        return hdf5_damaged(error, file, "it points past its own end");
    if (file->descriptor >= 0)
        return file_read_at(error, file->name, file->descriptor, file->start + offset, bytes, size);
    memcpy(bytes, file->bytes + offset, size);
    return true;
}
