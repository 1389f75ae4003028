/* The safetensors format: a JSON header, and then the bytes of named tensors. */
#ifndef FORMATS_HUB_SAFETENSORS_H
#define FORMATS_HUB_SAFETENSORS_H

#include "core/storage/file.h"
#include "core/storage/mapped_file.h"

#include <millrace/array.h>

typedef struct file_tensor {
    const char *name;
    const char *type; /* as the file spells it, such as "BF16" */
    mr_dtype dtype;   /* MR_BYTES for a type that Millrace lacks */
    mr_shape shape;
    mapped_file *file;
    size_t offset, size; /* in bytes */
} file_tensor;

typedef LIST(file_tensor) file_tensors;

/* Maps a file, and appends its tensors in the order of their bytes. They fill the file exactly. */
bool safetensors_read(mr_context *mr, arena *memory, const char *path, file_tensors *tensors);

/* The same for a folder's model.safetensors, or else for the shards that its index lists. */
bool safetensors_read_folder(mr_context *mr, arena *memory, const char *folder, file_tensors *tensors);

/* Writes the header for tensors that have a name, a dtype and a shape. Their bytes must follow in order. */
bool safetensors_begin(file_writer *out, const file_tensors *tensors);

#endif
