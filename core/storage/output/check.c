/* Telling by its content what a file is, so that no output replaces one of another kind. */
#include "core/storage/output/check.h"

#include "core/base/text/byte_order_mark.h"
#include "core/storage/hdf5/hdf5.h"
#include "core/storage/zip.h"

#include <string.h>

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
    {"example,class,score,", FILE_OF_PREDICTIONS},
    {"example,id,class,score,", FILE_OF_PREDICTIONS},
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

/* Predictions without classes have numbers for all but their examples' names. A table of labels, whose header
 * may start alike, ends its first row with a word or a whole number. */
static bool is_predicted_quantities(const char *head)
{
    if (strncmp(head, "example,", strlen("example,")) != 0)
        return false;
    const char *header_end = strchr(head, '\n');
    const char *row_end = header_end ? strchr(header_end + 1, '\n') : NULL;
    if (!row_end)
        return strlen(head) == HDF5_HEAD_SIZE; /* only a model's outputs are so many */
    const char *last = (const char *)memrchr(head, ',', (size_t)(row_end - head)) + 1;
    return strspn(last, "-+.e0123456789naif") == (size_t)(row_end - last) &&
           strspn(last, "-0123456789") < (size_t)(row_end - last);
}

static file_kind kind_of(error_state *error, const char *path, const char *head, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(after_byte_order_mark(head), starts[i].start, strlen(starts[i].start)) == 0)
            return starts[i].kind;
    if (is_predicted_quantities(after_byte_order_mark(head)))
        return FILE_OF_PREDICTIONS;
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
    size_t size = HDF5_HEAD_SIZE;
    file_kind present =
        file_read_head(error, path, head, &size) && size ? kind_of(error, path, head, size) : kind;
    return !error->code &&
           (present == kind ||
            FAIL(error, MR_INVALID_ARGUMENT,
                 "%s: this file holds %s, and would be replaced by %s; choose another name, or remove it",
                 path, kind_names[present], kind_names[kind]));
}
