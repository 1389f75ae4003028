/* Opening and closing HDF5 files, on disk and in memory. */
#include "core/storage/hdf5/library.h"

#include <stdio.h>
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
    file->id = file->link_access = file->descriptor = -1;
    memcpy(file->name, name, length);
    return file;
}

bool hdf5_file_reserve(error_state *error, hdf5_file *file, size_t size)
{
    if (size <= file->capacity || size <= file->spare_capacity)
        return true;
    size_t capacity = size + size / 2; /* pages that are never touched cost nothing */
    memory_free(file->spare);
    file->spare = memory_resize(error, NULL, capacity, 1);
    file->spare_capacity = file->spare ? capacity : 0;
    return file->spare;
}

static bool is_being_built(const hdf5_file *file)
{
    return file->capacity || file->spare;
}

/* Resizing may need no copy. The spare is there in case it fails. */
static void grow_to_spare(hdf5_file *file)
{
    char *bytes = memory_resize(&(error_state){0}, file->bytes, file->spare_capacity, 1);
    if (!bytes && file->size)
        memcpy(file->spare, file->bytes, file->size);
    memory_free(bytes ? file->spare : file->bytes);
    file->bytes = bytes ? bytes : file->spare;
    file->capacity = file->spare_capacity;
    file->spare = NULL;
    file->spare_capacity = 0;
}

/* Through these callbacks HDF5 works on the file's own bytes, and never copies or frees them. */
static void *image_resize(void *image, size_t size, H5FD_file_image_op_t operation, void *data)
{
    (void)image;
    (void)operation;
    hdf5_file *file = data;
    if (!is_being_built(file) || !hdf5_file_reserve(&(error_state){0}, file, size))
        return NULL;
    if (size > file->capacity)
        grow_to_spare(file);
    file->size = size;
    return file->bytes;
}

static void *image_allocate(size_t size, H5FD_file_image_op_t operation, void *data)
{
    hdf5_file *file = data;
    return is_being_built(file) ? image_resize(NULL, size, operation, data) : file->bytes;
}

static void *image_copy(void *to, const void *from, size_t size, H5FD_file_image_op_t operation, void *data)
{
    (void)size;
    (void)operation;
    (void)data;
    return to == from ? to : NULL;
}

static herr_t image_free(void *image, H5FD_file_image_op_t operation, void *data)
{
    (void)image;
    (void)operation;
    (void)data;
    return 0;
}

static void *share_data(void *data)
{
    return data;
}

static herr_t keep_data(void *data)
{
    (void)data;
    return 0;
}

static bool use_memory(hdf5_call *call, hid_t access)
{
    hdf5_file *file = call->file;
    H5FD_file_image_callbacks_t callbacks = {image_allocate, image_copy, image_resize, image_free,
                                             share_data,     keep_data,  file};
    /* Growing a byte at a time makes the last size asked for the exact size of the file. */
    return hdf5_succeeded(call, H5Pset_fapl_core(access, 1, false)) &&
           hdf5_succeeded(call, H5Pset_file_image_callbacks(access, &callbacks)) &&
           (is_being_built(file) || hdf5_succeeded(call, H5Pset_file_image(access, file->bytes, file->size)));
}

static herr_t refuse_link(const char *from_file, const char *from_group, const char *to_file,
                          const char *to_object, unsigned *flags, hid_t access, void *data)
{
    (void)from_file;
    (void)from_group;
    (void)to_file;
    (void)to_object;
    (void)flags;
    (void)access;
    ((hdf5_file *)data)->met_external_link = true;
    return -1;
}

bool hdf5_file_attach(hdf5_call *call, hid_t creation)
{
    hdf5_file *file = call->file;
    file->link_access = H5Pcreate(H5P_LINK_ACCESS);
    hid_t access = hdf5_keep(call, H5Pcreate(H5P_FILE_ACCESS));
    bool in_memory = file->descriptor < 0;
    if (!hdf5_succeeded(call, H5Pset_elink_cb(file->link_access, refuse_link, file)) ||
        !hdf5_succeeded(call, H5Pset_file_locking(access, false, true)) ||
        (in_memory && !use_memory(call, access)))
        return false;
    /* HDF5 tells files in memory apart by their names, and looks for each on disk too. */
    char nowhere[48];
    snprintf(nowhere, sizeof nowhere, "/dev/null/%p", (void *)file);
    file->id = creation == H5P_DEFAULT ? H5Fopen(in_memory ? nowhere : file->name, H5F_ACC_RDONLY, access)
                                       : H5Fcreate(nowhere, H5F_ACC_TRUNC, creation, access);
    return hdf5_succeeded(call, file->id);
}

static hdf5_file *finish_opening(error_state *error, hdf5_file *file, bool check)
{
    bool opened = file->size ? !check || hdf5_check(error, file)
                             : FAIL(error, MR_BAD_DATA, "%s: the file is empty", file->name);
    if (opened) {
        hdf5_call call = hdf5_enter(error, file, NULL);
        opened = hdf5_file_attach(&call, H5P_DEFAULT);
        hdf5_leave(&call);
    }
    if (opened)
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
        return finish_opening(error, file, true);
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
    return finish_opening(error, file, check);
}

void hdf5_close(hdf5_file *file)
{
    if (!file)
        return;
    hdf5_call call = hdf5_enter(NULL, file, NULL);
    if (file->id >= 0)
        H5Fclose(file->id);
    if (file->link_access >= 0)
        H5Pclose(file->link_access);
    hdf5_leave(&call);
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->capacity)
        memory_free(file->bytes);
    memory_free(file->spare);
    memory_free(file);
}
