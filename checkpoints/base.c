/* A checkpoint's base. The table of contents lists its "files", each with a size and a hash, and has a view
 * for each of its "weights". The files' paths, which need not be UTF-8, are the datasets base/0, base/1... */
#include "checkpoints/base.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/context/context.h"
#include "core/model/stored.h"

#include <inttypes.h>
#include <stdio.h>

typedef LIST(mapped_file *) file_list;

typedef struct hash_text {
    char digits[17];
} hash_text;

static hash_text hash_of(mapped_file *file)
{
    hash_text hash;
    snprintf(hash.digits, sizeof hash.digits, "%016" PRIx64, mapped_file_hash(file));
    return hash;
}

bool base_has(const base_choice *base, const weight *w)
{
    return base->has_all_stored ? w->stored != NULL : model_has_in_base(base->model, w);
}

static json_t *describe_numbers(const int64_t *numbers, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        list = json_appended(list, json_integer(numbers[i]));
    return list;
}

static json_t *describe_view(arena *scratch, file_list *files, const weight *w)
{
    const stored_values *stored = w->stored;
    size_t number = 0;
    while (number < files->count && files->items[number] != stored->file)
        number++;
    if (number == files->count && !LIST_PUSH(scratch, files, stored->file))
        return NULL;
    return json_pack("{sI sI ss so so}", "file", (json_int_t)number, "offset", (json_int_t)stored->offset,
                     "dtype", mr_dtype_name(stored->dtype), "shape",
                     describe_numbers(w->shape.dims, w->shape.rank), "strides",
                     describe_numbers(stored->strides, w->shape.rank));
}

static json_t *write_file(arena *scratch, hdf5_file *file, size_t number, mapped_file *mapped)
{
    const char *name = arena_format(scratch, "base/%zu", number);
    if (!name || !hdf5_write_string(scratch->error, file, name, NULL, mapped->absolute_path))
        return NULL;
    hash_text hash = hash_of(mapped);
    return json_pack("{sI ss}", "size", (json_int_t)mapped->size, "hash", hash.digits);
}

json_t *base_write(arena *scratch, hdf5_file *file, const base_choice *base, json_t *contents)
{
    file_list files = {0};
    json_t *views = json_object();
    for (size_t i = 0; i < base->model->weights.count; i++) {
        const model_weight *entry = &base->model->weights.items[i];
        if (base_has(base, entry->weight))
            views = json_with(views, entry->path, describe_view(scratch, &files, entry->weight));
    }
    if (views && !files.count) {
        json_decref(views);
        return contents;
    }
    json_t *listed = json_array();
    for (size_t i = 0; i < files.count; i++)
        listed = json_appended(listed, write_file(scratch, file, i, files.items[i]));
    return json_with(contents, "base", json_pack("{so so}", "files", listed, "weights", views));
}

static const json_t *part_of(const checkpoint *opened, const char *key)
{
    return json_object_get(json_object_get(opened->contents, "base"), key);
}

/* Returns how many there were. */
static int read_numbers(const json_t *list, int64_t numbers[MR_MAX_RANK])
{
    size_t count = 0;
    for (; count < json_array_size(list) && count < MR_MAX_RANK; count++)
        numbers[count] = json_integer_value(json_array_get(list, count));
    return (int)count;
}

static const json_t *view_of(const checkpoint *opened, const char *path)
{
    return json_object_get(part_of(opened, "weights"), path);
}

bool base_lists(const checkpoint *opened, const char *path)
{
    return view_of(opened, path) != NULL;
}

mr_shape base_shape(const checkpoint *opened, const char *path)
{
    mr_shape shape = {0};
    shape.rank = read_numbers(json_object_get(view_of(opened, path), "shape"), shape.dims);
    return shape;
}

static bool has_content(mapped_file *file, const json_t *recorded)
{
    if ((json_int_t)file->size != json_integer_value(json_object_get(recorded, "size")))
        return false;
    hash_text hash = hash_of(file);
    return text_equal(hash.digits, json_string_at(recorded, "hash"));
}

static mapped_file *open_recorded(checkpoint *opened, mr_context *mr, size_t number, const json_t *recorded)
{
    const char *name = arena_format(&opened->memory, "base/%zu", number);
    const char *path = name ? hdf5_read_string(&opened->memory, opened->file, name, NULL) : NULL;
    if (!path)
        return NULL;
    mapped_file *file = file_exists(path) ? mapped_file_open(mr, path) : NULL;
    if (file && has_content(file, recorded))
        return file;
    error_set(
        &mr->error, MR_IO_ERROR,
        "%s: this checkpoint holds only what was trained, and its base model, %s, %s; put that file back, "
        "or give a copy of the base as the model, with the same LoRA options and this model directory",
        opened->path, path, file ? "has changed" : "is gone");
    return NULL;
}

static mapped_file *find_file(checkpoint *opened, const mr_model *model, size_t number,
                              const json_t *recorded)
{
    for (size_t i = 0; i < model->weights.count; i++) {
        const stored_values *stored = model->weights.items[i].weight->stored;
        if (stored && has_content(stored->file, recorded))
            return stored->file;
    }
    return open_recorded(opened, model->base.context, number, recorded);
}

static bool restore_view(const checkpoint *opened, file_list files, const model_weight *entry,
                         const json_t *view)
{
    weight *w = entry->weight;
    size_t number = (size_t)json_integer_value(json_object_get(view, "file"));
    const char *dtype = json_string_at(view, "dtype");
    stored_values stored = {number < files.count ? files.items[number] : NULL,
                            .offset = (size_t)json_integer_value(json_object_get(view, "offset"))};
    if (!stored.file || !dtype || !dtype_from_name(dtype, &stored.dtype) ||
        read_numbers(json_object_get(view, "strides"), stored.strides) != w->shape.rank ||
        !stored_values_fit(&stored, w->shape))
        return FAIL(opened->memory.error, MR_IO_ERROR, "%s: it places %s outside its base model's files",
                    opened->path, entry->path);
    return weight_take_stored(w, &stored);
}

bool base_restore(checkpoint *opened, mr_model *model)
{
    const json_t *recorded = part_of(opened, "files");
    file_list files = {0};
    for (size_t i = 0; i < json_array_size(recorded); i++) {
        mapped_file *file = find_file(opened, model, i, json_array_get(recorded, i));
        if (!file || !LIST_PUSH(&opened->memory, &files, file))
            return false;
    }
    for (size_t i = 0; i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        const json_t *view = view_of(opened, entry->path);
        if (view && !restore_view(opened, files, entry, view))
            return false;
    }
    return true;
}
