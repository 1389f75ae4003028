/* Opening and closing HDF5 files, and reading their bytes. */
#include "core/storage/hdf5/image.h"
#include "core/storage/hdf5/parser/parser.h"

#include <string.h>
#include <unistd.h>

bool hdf5_has_signature(const void *head, size_t size)
{
    static const char signature[8] = {'\x89', 'H', 'D', 'F', '\r', '\n', '\x1a', '\n'};
    for (size_t start = 0; start + sizeof signature <= size; start = start ? 2 * start : 512)
        if (memcmp((const char *)head + start, signature, sizeof signature) == 0)
            return true;
    return false;
}

hdf5_file *hdf5_file_new(error_state *error, const char *name)
{
    size_t length = strlen(name) + 1;
    hdf5_file *file = memory_allocate(error, 1, sizeof *file + length);
    if (!file)
        return NULL;
    file->id = file->descriptor = -1;
    pthread_mutex_init(&file->parser.lock, NULL);
    memcpy(file->name, name, length);
    return file;
}

bool hdf5_blame(error_state *error, const hdf5_file *file, const char *path)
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
        return file_read_at(error, file->name, file->descriptor, offset, bytes, size);
    memcpy(bytes, file->bytes + offset, size);
    return true;
}

static hdf5_file *finish_opening(error_state *error, hdf5_file *file)
{
    hdf5_answer answer;
    if (!file->size)
        error_set(error, MR_BAD_DATA, "%s: the file is empty", file->name);
    else if (hdf5_ask(error, file, (hdf5_question){.topic = HDF5_CATALOG}, "/", &answer) &&
             hdf5_catalog_adopt(error, file, answer))
        return file;
    hdf5_close(file);
    return NULL;
}

hdf5_file *hdf5_open(error_state *error, const char *path)
{
    hdf5_file *file = hdf5_file_new(error, path);
    if (!file)
        return NULL;
    file->descriptor = file_open(error, path, &file->size);
    if (file->descriptor >= 0)
        return finish_opening(error, file);
    memory_free(file);
    return NULL;
}

hdf5_file *hdf5_open_bytes(error_state *error, const char *name, const void *bytes, size_t size, bool check)
{
    hdf5_file *file = hdf5_file_new(error, name);
    if (!file)
        return NULL;
    file->bytes = (char *)bytes;
    file->size = size;
    file->is_trusted = !check;
    return finish_opening(error, file);
}

void hdf5_close(hdf5_file *file)
{
    if (!file)
        return;
    hdf5_dismiss_parser(file);
    hdf5_image_free(file);
    if (file->descriptor >= 0)
        close(file->descriptor);
    pthread_mutex_destroy(&file->parser.lock);
    memory_free(file->catalog.bytes);
    memory_free(file->entries);
    memory_free(file);
}
