/* A model's signature, in the group "millrace" of a checkpoint or a Keras file. Keras does not look there. It
 * is not in the JSON, since a folder's name need not be valid UTF-8. */
#ifndef CORE_MODEL_SIGNATURE_FILE_H
#define CORE_MODEL_SIGNATURE_FILE_H

#include "core/model/model.h"
#include "core/storage/hdf5/hdf5.h"

bool remembered_write(hdf5_file *file, const mr_model *model);

/* Into the arena. What the file lacks is zero. */
bool remembered_load(arena *memory, hdf5_file *file, signature *stored);

/* For a model that has just got all the file's weights. What the file lacks, the model forgets. */
bool remembered_read(hdf5_file *file, mr_model *model);

#endif
