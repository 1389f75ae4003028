/* The bytes of an HDF5 file that is being built in memory. */
#include "core/storage/hdf5/image.h"

#include <stdio.h>
#include <string.h>

bool hdf5_image_reserve(error_state *error, hdf5_file *file, size_t size)
{
    if (size <= file->capacity || size <= file->spare_capacity)
        return true;
    size_t capacity = size + size / 2; /* pages that are never touched cost nothing */
    memory_free(file->spare);
    file->spare = memory_resize(error, NULL, capacity, 1);
    file->spare_capacity = file->spare ? capacity : 0;
    return file->spare;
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
    if (!hdf5_image_reserve(&(error_state){0}, file, size))
        return NULL;
    if (size > file->capacity)
        grow_to_spare(file);
    file->size = size;
    return file->bytes;
}

static void *image_allocate(size_t size, H5FD_file_image_op_t operation, void *data)
{
    return image_resize(NULL, size, operation, data);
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

bool hdf5_image_create(hdf5_call *call, hid_t creation)
{
    hdf5_file *file = call->file;
    hid_t access = hdf5_keep(call, H5Pcreate(H5P_FILE_ACCESS));
    H5FD_file_image_callbacks_t callbacks = {image_allocate, image_copy, image_resize, image_free,
                                             share_data,     keep_data,  file};
    /* Growing a byte at a time makes the last size asked for the exact size of the file. */
    if (!hdf5_succeeded(call, H5Pset_file_locking(access, false, true)) ||
        !hdf5_succeeded(call, H5Pset_fapl_core(access, 1, false)) ||
        !hdf5_succeeded(call, H5Pset_file_image_callbacks(access, &callbacks)))
        return false;
    /* HDF5 tells files in memory apart by their names, and looks for each on disk too. */
    char nowhere[48];
    snprintf(nowhere, sizeof nowhere, "/dev/null/%p", (void *)file);
    file->id = H5Fcreate(nowhere, H5F_ACC_TRUNC, creation, access);
    return hdf5_succeeded(call, file->id);
}

void hdf5_image_free(hdf5_file *file)
{
    if (file->id >= 0) {
        hdf5_call call = hdf5_enter(NULL, file, NULL);
        H5Fclose(file->id);
        hdf5_leave(&call);
    }
    if (file->capacity)
        memory_free(file->bytes);
    memory_free(file->spare);
}
