/* NumPy's .npy and .npz files as sources. */
#include "core/context/context.h"
#include "core/storage/zip.h"
#include "data/arrays/columns.h"
#include "data/arrays/formats.h"
#include "data/codecs/codec.h"

#include <stdlib.h>
#include <string.h>

#define SIGNATURE "\x93NUMPY"
#define SUFFIX ".npy"

enum {
    PREAMBLE_BYTES = 12,
    LONGEST_HEADER = 4096,
};

static const struct {
    const char *code;
    mr_dtype dtype;
} types[] = {
    {"f4", MR_FLOAT32}, {"f8", MR_FLOAT64}, {"f2", MR_FLOAT16}, {"i8", MR_INT64},
    {"i4", MR_INT32},   {"i2", MR_INT16},   {"i1", MR_INT8},    {"u8", MR_UINT64},
    {"u4", MR_UINT32},  {"u2", MR_UINT16},  {"u1", MR_UINT8},   {"b1", MR_BOOL},
};

bool npy_has_signature(const void *head, size_t size)
{
    return size >= strlen(SIGNATURE) && memcmp(head, SIGNATURE, strlen(SIGNATURE)) == 0;
}

/* Where a key's value starts in the header, which is a Python dictionary; "" if it is missing. */
static const char *value_of(const char *header, const char *key)
{
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static bool parse_type(const char *code, stored_array *stored)
{
    for (size_t i = 0; *code && i < COUNT_OF(types); i++) {
        if (strncmp(code + 1, types[i].code, 2) == 0 && (code[3] == '\'' || code[3] == '"')) {
            stored->array.dtype = types[i].dtype;
            stored->is_big_endian = *code == '>';
            return true;
        }
    }
    return false;
}

static bool parse_shape(const char *text, mr_shape *shape)
{
    if (*text++ != '(')
        return false;
    for (char *end; *(text += strspn(text, "L, ")) != ')'; text = end) {
        int64_t size = strtoll(text, &end, 10);
        if (end == text || shape->rank == MR_MAX_RANK)
            return false;
        shape->dims[shape->rank++] = size;
    }
    return true;
}

static bool read_header(error_state *error, stored_array *stored)
{
    byte_file *file = stored->file;
    uint8_t preamble[PREAMBLE_BYTES];
    char header[LONGEST_HEADER + 1] = "";
    if (!byte_file_read(error, file, 0, preamble, sizeof preamble))
        return false;
    int length_bytes = preamble[6] == 1 ? 2 : 4;
    size_t start = 8 + (size_t)length_bytes;
    size_t length = read_unsigned(preamble + 8, length_bytes, false);
    bool has_header = npy_has_signature(preamble, sizeof preamble) && length <= LONGEST_HEADER;
    if (has_header && !byte_file_read(error, file, start, header, length))
        return false;
    if (!parse_shape(value_of(header, "shape"), &stored->array.shape))
        return FAIL(error, MR_BAD_DATA, "%s: \"%s\" is not a NumPy array of at most %d axes; save it again",
                    file->path, stored->array.name, MR_MAX_RANK);
    const char *code = value_of(header, "descr");
    if (!parse_type(code, stored))
        return FAIL(error, MR_UNSUPPORTED,
                    "%s: \"%s\" has the type %.*s; save it as booleans, integers or floats", file->path,
                    stored->array.name, (int)strcspn(code, "'\""), code);
    stored->is_column_major = *value_of(header, "fortran_order") == 'T' && stored->array.shape.rank > 1;
    stored->offset = start + length;
    return true;
}

static bool add_array(mr_dataset *self, byte_file *file, const char *name)
{
    stored_array stored = {.array.name = name, .file = file};
    if (file && read_header(dataset_error(self), &stored))
        return columns_add(self, stored);
    byte_file_close(file);
    return false;
}

mr_dataset *npy_source(mr_context *mr, const char *path)
{
    mr_dataset *self = columns_new(mr, path);
    if (!self)
        return NULL;
    dataset_add_file(self, self->name);
    add_array(self, byte_file_open(&mr->error, self->name, true), "x");
    return columns_finish(self, NULL);
}

/* NULL for a member that is no array. */
static const char *array_name(arena *memory, const char *member)
{
    return file_has_suffix(member, SUFFIX)
               ? arena_format(memory, "%.*s", (int)(strlen(member) - strlen(SUFFIX)), member)
               : NULL;
}

mr_dataset *npz_source(mr_context *mr, const char *path)
{
    mr_dataset *self = columns_new(mr, path);
    zip_reader *archive = self ? zip_reader_open(&mr->error, path) : NULL;
    if (!archive)
        return NULL;
    dataset_add_file(self, self->name);
    arena *memory = &self->base.memory;
    name_list names = {0};
    size_t count;
    const zip_member *members = zip_reader_members(archive, &count);
    for (size_t i = 0; i < count && object_ready(self); i++) {
        const char *member = arena_string(memory, members[i].name);
        const char *name = member ? array_name(memory, member) : NULL;
        if (name && LIST_PUSH(memory, &names, name) && columns_wants(name))
            add_array(self, byte_file_open_member(&mr->error, self->name, member), name);
        else
            zip_reader_verify(&mr->error, archive, &members[i]);
    }
    zip_reader_close(archive);
    if (!names.count)
        error_set(&mr->error, MR_BAD_DATA,
                  "%s: this zip archive holds no NumPy arrays; unpack it, or save a "
                  "spreadsheet as CSV",
                  path);
    return columns_finish(self, &names);
}
