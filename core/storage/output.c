/* Telling by its content what a file is, so that no output replaces one of another kind. */
#include "core/storage/output.h"

#include "core/base/text/byte_order_mark.h"
#include "core/storage/hdf5/hdf5.h"
#include "core/storage/zip.h"

#include <string.h>
#include <unistd.h>

static const char *const kind_names[] = {
    [FILE_OF_OTHER_KIND] = "something else, or is damaged",
    [FILE_OF_MODEL] = "a Keras model",
    [FILE_OF_WEIGHTS] = "weights alone",
    [FILE_OF_ONNX] = "an ONNX model",
    [FILE_OF_CHECKPOINT] = "a checkpoint",
    [FILE_OF_EXAMPLES] = "examples",
    [FILE_OF_PREDICTIONS] = "predictions",
    [FILE_OF_PLOT] = "a plot",
};

static const struct {
    const char *start;
    file_kind kind;
} starts[] = {
    {"Millrace checkpoint\n", FILE_OF_CHECKPOINT},
    {"example,", FILE_OF_PREDICTIONS},
    {"<svg", FILE_OF_PLOT},
    {"\x08", FILE_OF_ONNX}, /* the tag of its version */
};

static file_kind kind_of_hdf5(error_state *error, const char *path)
{
    hdf5_file *file = hdf5_open(error, path);
    file_kind kind = FILE_OF_OTHER_KIND;
    if (!file)
        return kind;
    if (hdf5_has_attribute(file, "/", "model_config"))
        kind = FILE_OF_MODEL;
    else if (hdf5_has(file, "x") || hdf5_has(file, "inputs"))
        kind = FILE_OF_EXAMPLES;
    else if (hdf5_has_attribute(file, "/", "layer_names") || hdf5_has(file, "layers") ||
             hdf5_has(file, "vars"))
        kind = FILE_OF_WEIGHTS;
    else if (hdf5_has(file, "outputs"))
        kind = FILE_OF_PREDICTIONS;
    hdf5_close(file);
    return kind;
}

static file_kind kind_of_archive(error_state *error, const char *path)
{
    zip_reader *archive = zip_reader_open(error, path);
    bool is_model = archive && zip_reader_find(archive, "config.json");
    zip_reader_close(archive);
    return is_model ? FILE_OF_MODEL : FILE_OF_OTHER_KIND;
}

static file_kind kind_of(error_state *error, const char *path, const char *head, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(after_byte_order_mark(head), starts[i].start, strlen(starts[i].start)) == 0)
            return starts[i].kind;
    error_state problem = {0};
    file_kind kind = zip_has_signature(head, size)    ? kind_of_archive(&problem, path)
                     : hdf5_has_signature(head, size) ? kind_of_hdf5(&problem, path)
                                                      : FILE_OF_OTHER_KIND;
    if (problem.code == MR_OUT_OF_MEMORY)
        error_adopt(error, &problem);
    return kind;
}

bool output_check(error_state *error, const char *path, file_kind kind)
{
    if (!file_check_writable(error, path) || !file_exists(path))
        return !error->code;
    char head[HDF5_HEAD_SIZE + 1] = {0};
    size_t size;
    int descriptor = file_open(error, path, &size);
    if (descriptor < 0)
        return false;
    size = size < HDF5_HEAD_SIZE ? size : HDF5_HEAD_SIZE;
    bool read = file_read_at(error, path, descriptor, 0, head, size);
    close(descriptor);
    file_kind present = read && size ? kind_of(error, path, head, size) : kind;
    return !error->code &&
           (present == kind ||
            FAIL(error, MR_INVALID_ARGUMENT,
                 "%s: this file holds %s, and would be replaced by %s; choose another name, or remove it",
                 path, kind_names[present], kind_names[kind]));
}
