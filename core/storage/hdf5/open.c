/* Opening and closing HDF5 files. */
#include "core/storage/hdf5/hdf5.h"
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

hdf5_file *hdf5_open_part(error_state *error, const char *name, file_part part, bool check)
{
    hdf5_file *file = hdf5_file_new(error, name);
    if (!file) {
        close(part.descriptor);
        return NULL;
    }
    file->descriptor = part.descriptor;
    file->start = part.start;
    file->size = part.size;
    file->is_trusted = !check;
    return finish_opening(error, file);
}

hdf5_file *hdf5_open(error_state *error, const char *path)
{
    file_part whole = {0};
    whole.descriptor = file_open(error, path, &whole.size);
    return whole.descriptor >= 0 ? hdf5_open_part(error, path, whole, true) : NULL;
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
    hdf5_stop_parser(file);
    hdf5_image_free(file);
    if (file->descriptor >= 0)
        close(file->descriptor);
    pthread_mutex_destroy(&file->parser.lock);
    memory_free(file->catalog.bytes);
    memory_free(file->entries);
    memory_free(file);
}
