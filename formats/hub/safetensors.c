/* The safetensors format. */
#include "formats/hub/safetensors.h"

#include "core/base/array.h"
#include "core/base/integers.h"
#include "core/base/text/text.h"
#include "formats/hub/json_file.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum {
    LENGTH_BYTES = 8,
    MOST_HEADER_BYTES = 16 << 20,
    DATA_ALIGNMENT = 64,
};

#define FETCH_AGAIN "copy or download it again"

static const struct {
    const char *name;
    mr_dtype dtype;
} types[] = {{"F32", MR_FLOAT32}, {"F16", MR_FLOAT16}, {"BF16", MR_BFLOAT16}, {"F64", MR_FLOAT64},
             {"I64", MR_INT64},   {"I32", MR_INT32},   {"I16", MR_INT16},     {"I8", MR_INT8},
             {"U8", MR_UINT8},    {"BOOL", MR_BOOL}};

static bool read_shape(const json_t *sizes, mr_shape *shape)
{
    if (!json_is_array(sizes) || json_array_size(sizes) > MR_MAX_RANK)
        return false;
    shape->rank = (int)json_array_size(sizes);
    for (int axis = 0; axis < shape->rank; axis++) {
        const json_t *size = json_array_get(sizes, (size_t)axis);
        shape->dims[axis] = json_is_integer(size) ? json_integer_value(size) : -1;
        if (shape->dims[axis] < 0)
            return false;
    }
    return mr_shape_size(*shape) >= 0;
}

/* Its offset counts from the end of the header. */
static bool read_entry(arena *memory, const json_t *entry, file_tensor *tensor)
{
    json_int_t begin, end;
    const json_t *sizes;
    if (json_unpack((json_t *)entry, "{ss so s[II!]}", "dtype", &tensor->type, "shape", &sizes,
                    "data_offsets", &begin, &end) ||
        !read_shape(sizes, &tensor->shape) || begin < 0 || end < begin)
        return false;
    tensor->type = arena_string(memory, tensor->type);
    tensor->offset = (size_t)begin;
    tensor->size = (size_t)(end - begin);
    tensor->dtype = MR_BYTES;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_equal(types[i].name, tensor->type))
            tensor->dtype = types[i].dtype;
    return tensor->dtype == MR_BYTES ||
           tensor->size == (size_t)mr_shape_size(tensor->shape) * dtype_size(tensor->dtype);
}

static int compare_places(const void *a, const void *b)
{
    const file_tensor *left = a, *right = b;
    if (left->offset != right->offset)
        return left->offset < right->offset ? -1 : 1;
    return (left->size > right->size) - (left->size < right->size);
}

/* The format allows no gap and no overlap, so most damage to a header shows here. */
static bool place_tensors(const mapped_file *file, size_t start, file_tensor *tensors, size_t count)
{
    error_state *error = file->base.memory.error;
    if (count)
        qsort(tensors, count, sizeof *tensors, compare_places);
    size_t end = start;
    for (size_t i = 0; i < count; i++) {
        if (tensors[i].offset != end - start)
            return FAIL(error, MR_BAD_DATA, "the tensor %s is not where the one before it ends; " FETCH_AGAIN,
                        tensors[i].name);
        if (tensors[i].size > file->size - end)
            return FAIL(error, MR_BAD_DATA, "the file is truncated (cut short); " FETCH_AGAIN);
        tensors[i].offset = end;
        end += tensors[i].size;
    }
    return end == file->size ||
           FAIL(error, MR_BAD_DATA, "there are bytes after the last tensor; " FETCH_AGAIN);
}

static json_t *parse_header(arena *memory, const mapped_file *file, size_t *end)
{
    static const char pointer[] = "version https://git-lfs";
    uint64_t length = 0;
    if (file->size >= LENGTH_BYTES)
        memcpy(&length, file->bytes, LENGTH_BYTES);
    length = le64toh(length);
    if (file->size >= strlen(pointer) && memcmp(file->bytes, pointer, strlen(pointer)) == 0)
        error_set(memory->error, MR_BAD_DATA,
                  "this is a Git LFS pointer, not the weights themselves; run `git lfs pull`");
    else if (!length || length > MOST_HEADER_BYTES || length > file->size - LENGTH_BYTES)
        error_set(memory->error, MR_BAD_DATA,
                  "this is not a safetensors file, or it is truncated; " FETCH_AGAIN);
    char *spelled = memory->error->code ? NULL : arena_allocate(memory, length + 1, 1);
    if (!spelled)
        return NULL;
    memcpy(spelled, file->bytes + LENGTH_BYTES, length);
    *end = LENGTH_BYTES + length;
    return json_parse_object(memory->error, spelled, JSON_REJECT_DUPLICATES);
}

static bool list_tensors(arena *memory, mapped_file *file, file_tensors *tensors)
{
    size_t start = 0, first = tensors->count;
    json_t *header = parse_header(memory, file, &start), *entry;
    const char *name;
    json_object_foreach (header, name, entry) {
        file_tensor tensor = {arena_string(memory, name), .file = file};
        if (text_equal(name, "__metadata__"))
            continue;
        if (!read_entry(memory, entry, &tensor))
            error_set(memory->error, MR_BAD_DATA, "the header's entry for %s is damaged; " FETCH_AGAIN, name);
        if (memory->error->code || !LIST_PUSH(memory, tensors, tensor))
            break;
    }
    json_decref(header);
    size_t count = tensors->count - first;
    return !memory->error->code && place_tensors(file, start, count ? tensors->items + first : NULL, count);
}

bool safetensors_read(mr_context *mr, arena *memory, const char *path, file_tensors *tensors)
{
    mapped_file *file = path ? mapped_file_open(mr, path) : NULL;
    if (!file || list_tensors(memory, file, tensors))
        return file;
    error_prefix(memory->error, "%s", path);
    return false;
}

static bool read_shards(mr_context *mr, arena *memory, const char *folder, const char *index_path,
                        file_tensors *tensors)
{
    json_t *index = json_read_object(memory, index_path, 0), *seen = json_object(), *shard;
    json_t *shards = json_object_get(index, "weight_map");
    if (!json_object_size(shards))
        error_set(memory->error, MR_BAD_DATA, "%s: it has no weight_map; " FETCH_AGAIN, index_path);
    const char *tensor;
    json_object_foreach (shards, tensor, shard) {
        const char *name = json_string_value(shard);
        if (!name || strchr(name, '/'))
            error_set(memory->error, MR_BAD_DATA, "%s: the shard of %s is not a file in this folder",
                      index_path, tensor);
        else if (json_object_get(seen, name))
            continue;
        else if (json_object_set_new(seen, name, json_true()))
            error_out_of_memory(memory->error);
        if (memory->error->code ||
            !safetensors_read(mr, memory, arena_format(memory, "%s/%s", folder, name), tensors))
            break;
    }
    json_decref(seen);
    json_decref(index);
    return !memory->error->code;
}

bool safetensors_read_folder(mr_context *mr, arena *memory, const char *folder, file_tensors *tensors)
{
    const char *whole = arena_format(memory, "%s/model.safetensors", folder);
    const char *index = arena_format(memory, "%s.index.json", whole ? whole : "");
    if (!whole || !index)
        return false;
    if (file_exists(whole))
        return safetensors_read(mr, memory, whole, tensors);
    if (file_exists(index))
        return read_shards(mr, memory, folder, index, tensors);
    name_list names = {0};
    for (size_t i = 0, count = folder_list(memory, folder, &names) ? names.count : 0; i < count; i++)
        for (const char *const *suffix = MR_NAMES(".bin", ".pth", ".pt", ".ckpt"); *suffix; suffix++)
            if (file_has_suffix(names.items[i], *suffix) && !text_equal(names.items[i], "training_args.bin"))
                return FAIL(
                    memory->error, MR_UNSUPPORTED,
                    "%s/%s: these weights are a Python pickle, which is never run; load the model in its "
                    "library and save it again, which writes model.safetensors",
                    folder, names.items[i]);
    return FAIL(memory->error, MR_BAD_DATA,
                "%s: there is no model.safetensors beside config.json; copy or download it", folder);
}

static json_t *describe(const file_tensor *tensor, json_int_t *offset)
{
    const char *type = NULL;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        type = types[i].dtype == tensor->dtype ? types[i].name : type;
    json_t *sizes = json_array();
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        sizes = json_appended(sizes, json_integer(tensor->shape.dims[axis]));
    json_int_t begin = *offset;
    *offset += mr_shape_size(tensor->shape) * (json_int_t)dtype_size(tensor->dtype);
    return json_pack("{ss so s[II]}", "dtype", type, "shape", sizes, "data_offsets", begin, *offset);
}

bool safetensors_begin(file_writer *out, const file_tensors *tensors)
{
    json_t *header = json_pack("{s{ss}}", "__metadata__", "format", "pt");
    json_int_t offset = 0;
    for (size_t i = 0; i < tensors->count; i++)
        header = json_with(header, tensors->items[i].name, describe(&tensors->items[i], &offset));
    const char *spelled = json_text(&out->memory, header, JSON_COMPACT);
    json_decref(header);
    int width =
        spelled ? (int)round_up((int64_t)strlen(spelled) + LENGTH_BYTES, DATA_ALIGNMENT) - LENGTH_BYTES : 0;
    const char *padded = spelled ? arena_format(&out->memory, "%-*s", width, spelled) : NULL;
    uint64_t length = htole64((uint64_t)width);
    return padded && file_writer_append(out, &length, sizeof length) &&
           file_writer_append(out, padded, (size_t)width);
}
