/* The arrays of an HDF5 file as a source. */
#include "core/context/context.h"
#include "data/arrays/columns.h"
#include "data/arrays/formats.h"
#include "data/preprocessing/remember.h"

static bool add_array(mr_dataset *self, hdf5_file *file, const char *name)
{
    hdf5_dataset *dataset = name ? hdf5_dataset_open(dataset_error(self), file, name) : NULL;
    return dataset &&
           columns_add(self, (stored_array){.array = {name, dataset->dtype, .shape = dataset->shape},
                                            .dataset = dataset});
}

static bool add_group(mr_dataset *self, arena *memory, hdf5_file *file, const char *group)
{
    name_list names = {0};
    bool done = hdf5_list(memory, file, group, &names);
    for (size_t i = 0; done && i < names.count; i++)
        done = add_array(self, file, arena_format(memory, "%s/%s", group, names.items[i]));
    return done;
}

/* Other programs keep other things under this name, so what is not strings is passed over. */
static void read_classes(mr_dataset *self, hdf5_file *file)
{
    error_state ignored = {0};
    arena memory = {.error = &ignored};
    name_list names = {0};
    if (hdf5_has(file, "classes") && hdf5_read_strings(&memory, file, "classes", NULL, &names))
        dataset_set_classes(self, names.items, (int64_t)names.count);
    arena_free(&memory);
}

mr_dataset *hdf5_source(mr_context *mr, const char *path)
{
    mr_dataset *self = columns_new(mr, path);
    hdf5_file *file = self ? hdf5_open(&mr->error, path) : NULL;
    if (!file)
        return NULL;
    columns_keep_open(self, file);
    dataset_add_file(self, self->name);
    arena memory = {.error = &mr->error};
    name_list names = {0};
    bool done = hdf5_list(&memory, file, "/", &names);
    for (size_t i = 0; done && i < names.count; i++) {
        const char *prefix = arena_format(&memory, "%s/", names.items[i]);
        if (columns_wants(names.items[i]))
            done = add_array(self, file, names.items[i]);
        else if (prefix && columns_wants(prefix) && hdf5_is_group(file, names.items[i]))
            done = add_group(self, &memory, file, names.items[i]);
    }
    if (done && hdf5_has(file, "y"))
        read_classes(self, file);
    if (done && hdf5_has_attribute(file, "/", PREPARED_ATTRIBUTE))
        dataset_set_prepared(self, hdf5_read_string(&memory, file, "/", PREPARED_ATTRIBUTE));
    self = columns_finish(self, &names);
    arena_free(&memory);
    return self;
}
