/* The seal in a checkpoint's first 512 bytes: its format version, and a checksum of the whole file. */
#ifndef CHECKPOINTS_SEAL_H
#define CHECKPOINTS_SEAL_H

#include "core/base/error.h"

enum {
    SEAL_SIZE = 512,
    CHECKPOINT_FORMAT = 2,
};

/* Runs before HDF5 sees a byte. Damage is MR_BAD_DATA, and a newer format MR_UNSUPPORTED. */
bool seal_verify(error_state *error, const char *path, const void *bytes, size_t size);
bool seal_verify_file(error_state *error, const char *path, int descriptor, size_t size);

#endif
