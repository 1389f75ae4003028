/* The bytes of an HDF5 file that is being built in memory. */
#ifndef CORE_STORAGE_HDF5_IMAGE_H
#define CORE_STORAGE_HDF5_IMAGE_H

#include "core/storage/hdf5/file/library.h"
#include "core/storage/pieces.h"

/* HDF5 may crash when a write fails, so this finds memory beforehand: for one more extent, and for a file of
 * this size, its extents aside. */
bool hdf5_image_reserve(error_state *error, hdf5_file *file, size_t size);

/* The whole of a file that HDF5 has closed. All but the extents is copied into the arena. */
bool hdf5_image_list(arena *memory, const hdf5_file *file, piece_list *pieces);

/* Gives the call's file its identifier. */
bool hdf5_image_create(hdf5_call *call, hid_t creation);
void hdf5_image_free(hdf5_file *file);

#endif
