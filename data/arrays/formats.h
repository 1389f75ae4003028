/* Files of arrays as sources, for mr_dataset_open. */
#ifndef DATA_ARRAYS_FORMATS_H
#define DATA_ARRAYS_FORMATS_H

#include <millrace/sources.h>

/* Whether a file's first bytes are those of the format. */
bool npy_has_signature(const void *head, size_t size);
bool idx_has_signature(const void *head, size_t size);

mr_dataset *hdf5_source(mr_context *mr, const char *path);
mr_dataset *npz_source(mr_context *mr, const char *path);
mr_dataset *npy_source(mr_context *mr, const char *path);

#endif
