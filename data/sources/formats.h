/* What mr_dataset_open needs of each kind of source, beyond the public calls. */
#ifndef DATA_SOURCES_FORMATS_H
#define DATA_SOURCES_FORMATS_H

#include "data/engine/dataset.h"

#include <millrace/sources.h>

/* Whether a file's first bytes are those of the format. */
bool npy_has_signature(const void *head, size_t size);
bool idx_has_signature(const void *head, size_t size);
bool tfrecord_has_signature(const void *head, size_t size);

mr_dataset *hdf5_source(mr_context *mr, const char *path);
mr_dataset *npz_source(mr_context *mr, const char *path);
mr_dataset *npy_source(mr_context *mr, const char *path);

/* A folder's texts if they are expected, or lie in classes with no images; else its images. */
mr_dataset *folder_source(const mr_dataset_open_options *options, bool expects_text);

/* Whether a text file lists images, rather than being a table. False on failure too. */
bool is_image_list(const mr_dataset_open_options *options);
mr_dataset *list_source(const mr_dataset_open_options *options);

/* For a model that has learned: the label column may be missing. */
mr_dataset *table_source(const mr_dataset_table_options *options, bool needs_label);

#endif
