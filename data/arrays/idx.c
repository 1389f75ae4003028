/* IDX files, the format of MNIST, as a source. */
#include "core/context/context.h"
#include "data/arrays/columns.h"
#include "data/arrays/formats.h"
#include "data/codecs/codec.h"

#include <string.h>

enum {
    FIRST_CODE = 0x08,
    MOST_AXES = 4,
};

static const mr_dtype types[] = {MR_UINT8, MR_INT8, MR_BYTES, MR_INT16, MR_INT32, MR_FLOAT32, MR_FLOAT64};

bool idx_has_signature(const void *head, size_t size)
{
    const uint8_t *bytes = head;
    return size >= 4 && !bytes[0] && !bytes[1] && bytes[2] >= FIRST_CODE &&
           bytes[2] < FIRST_CODE + COUNT_OF(types) && types[bytes[2] - FIRST_CODE] != MR_BYTES &&
           bytes[3] >= 1 && bytes[3] <= MOST_AXES;
}

static bool read_header(error_state *error, stored_array *stored)
{
    uint8_t header[4 * (1 + MOST_AXES)];
    byte_file *file = stored->file;
    if (!file->size)
        return FAIL(error, MR_BAD_DATA, "%s: the file is empty; fetch it again", file->path);
    if (!byte_file_read(error, file, 0, header, 4))
        return false;
    if (!idx_has_signature(header, 4))
        return FAIL(error, MR_BAD_DATA, "%s: this is not an IDX file; check the path", file->path);
    mr_shape *shape = &stored->array.shape;
    stored->array.dtype = types[header[2] - FIRST_CODE];
    stored->offset = 4 + 4 * (size_t)header[3];
    if (!byte_file_read(error, file, 4, header + 4, stored->offset - 4))
        return false;
    for (; shape->rank < header[3]; shape->rank++)
        shape->dims[shape->rank] = (int64_t)read_unsigned(header + 4 + 4 * shape->rank, 4, true);
    if (shape->rank >= 3 && shape->dims[2] && shape->dims[1] > MOST_PIXELS / shape->dims[2])
        return FAIL(error, MR_UNSUPPORTED,
                    "%s: it claims images of %" PRId64 "x%" PRId64 ", over the limit of 2^28 pixels",
                    file->path, shape->dims[1], shape->dims[2]);
    if (shape->rank == 3)
        shape->dims[shape->rank++] = 1;
    return true;
}

/* Returns the array's rank, or 0 on failure. */
static int add_array(mr_dataset *self, const char *path, const char *name)
{
    stored_array stored = {.array.name = name, .is_big_endian = true};
    dataset_add_file(self, path);
    stored.file = byte_file_open(dataset_error(self), path, true);
    if (stored.file && read_header(dataset_error(self), &stored))
        return columns_add(self, stored) ? stored.array.shape.rank : 0;
    byte_file_close(stored.file);
    return 0;
}

static bool replace(char *name, const char *old, const char *fresh)
{
    char *found = strstr(name, old);
    for (size_t i = 0; found && fresh[i]; i++)
        found[i] = fresh[i];
    return found != NULL;
}

/* The labels beside the images, also if only one of the two was unpacked; NULL if there are none. */
static const char *labels_path(arena *memory, const char *images)
{
    char *packed = arena_format(memory, "%s%s", images, file_has_suffix(images, ".gz") ? "" : ".gz");
    if (!packed)
        return NULL;
    char *name = strrchr(packed, '/') ? strrchr(packed, '/') : packed;
    bool differs = replace(name, "images", "labels");
    if (!replace(name, "idx3", "idx1") && !differs)
        return NULL;
    const char *plain = arena_format(memory, "%.*s", (int)(strlen(packed) - strlen(".gz")), packed);
    if (plain && file_exists(plain) && !(file_has_suffix(images, ".gz") && file_exists(packed)))
        return plain;
    return file_exists(packed) ? packed : NULL;
}

mr_dataset *mr_dataset_idx(mr_context *mr, const char *path)
{
    mr_dataset *self = columns_new(mr, path);
    int rank = self ? add_array(self, self->name, "x") : 0;
    if (!rank)
        return NULL;
    self->is.content = rank == 4 ? CONTENT_PIXELS : CONTENT_ARRAYS;
    const char *labels = labels_path(&self->base.memory, path);
    if (labels)
        add_array(self, labels, "y");
    return columns_finish(self, NULL);
}
