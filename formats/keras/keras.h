/* Keras's files, of both generations: what the rest of the library calls. Every error names the file. */
#ifndef FORMATS_KERAS_KERAS_H
#define FORMATS_KERAS_KERAS_H

#include "core/model/model.h"
#include "core/storage/file.h"

#include <millrace/saving.h>

/* The members of a .keras archive. */
#define KERAS_METADATA_FILE "metadata.json"
#define KERAS_CONFIG_FILE "config.json"
#define KERAS_WEIGHTS_FILE "model.weights.h5"

typedef enum keras_container {
    KERAS_HDF5,
    KERAS_ARCHIVE,
    KERAS_FOLDER, /* an archive's members, unzipped */
    KERAS_JSON,   /* an architecture alone */
} keras_container;

typedef struct keras_source {
    const char *path;
    keras_container container;
} keras_source;

/* The path of `weights` is NULL unless they are in a file of their own. */
mr_model *keras_load(mr_context *mr, keras_source source, keras_source weights, bool with_optimizer_state);

/* As in mr_model_load_weights_options. */
typedef struct keras_matching {
    bool by_name, skip_mismatch;
} keras_matching;

bool keras_load_weights(mr_model *model, keras_source source, keras_matching matching);

/* Each writes a whole file, which the caller then commits or abandons. */
bool keras_write_archive_file(mr_model *model, file_writer *out); /* for Keras 3 */
bool keras_write_hdf5_file(mr_model *model, file_writer *out);    /* for Keras 2 */
bool keras_write_weights_file(mr_model *model, file_writer *out); /* for Keras 3 */

#endif
