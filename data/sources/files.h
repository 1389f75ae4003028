/* The source whose examples are whole files. */
#ifndef DATA_SOURCES_FILES_H
#define DATA_SOURCES_FILES_H

#include "data/engine/dataset.h"

typedef struct listed_file {
    const char *path; /* in the dataset's memory */
    const char *name; /* the end of the path that stays when the data is moved */
    int64_t label;
    int64_t line;      /* of the list that names it, or 0 */
    float quantity;    /* instead of the label */
    const char *fault; /* why it is a bad example, or NULL */
} listed_file;

typedef enum file_labels {
    LABELS_NONE,
    LABELS_WHOLE,
    LABELS_QUANTITIES,
} file_labels;

/* `name` is that of the folder or the list. `encoding` is that of texts, or NULL. */
mr_dataset *files_new(mr_context *mr, const char *name, source_content holds, const char *encoding);

/* `size` goes into the fingerprint; MR_UNKNOWN looks it up. */
bool files_add(mr_dataset *self, listed_file file, int64_t size);

/* Labels may be set here until files_finish. */
listed_file *files_at(mr_dataset *self, int64_t index);

mr_dataset *files_finish(mr_dataset *self, file_labels labels);

/* Whether a source is of this kind, and its files are images. */
bool files_are_images(const mr_dataset *source);

/* A whole file, in the element's memory. */
const char *files_read(mr_element *element, const char *path, size_t *size);

/* Whether a name ends as an image's does, even of a format that cannot be decoded. */
bool has_image_suffix(const char *name);

#endif
