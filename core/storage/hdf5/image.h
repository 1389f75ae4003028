/* The bytes of an HDF5 file that is being built in memory. */
#ifndef CORE_STORAGE_HDF5_IMAGE_H
#define CORE_STORAGE_HDF5_IMAGE_H

#include "core/storage/hdf5/file/library.h"

/* Sets memory aside. HDF5 holds a pointer to the bytes, so they move only when it asks for more. */
bool hdf5_image_reserve(error_state *error, hdf5_file *file, size_t size);

/* Gives the call's file its identifier. */
bool hdf5_image_create(hdf5_call *call, hid_t creation);
void hdf5_image_free(hdf5_file *file);

#endif
