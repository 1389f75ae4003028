/* A fuzz target for the catalog of an HDF5 file, which comes from a parser that damage may have corrupted. */
#include "core/context/context.h"
#include "core/storage/hdf5/file/file.h"
#include "core/storage/hdf5/hdf5.h"
#include "tests/fuzz/targets.h"

#include <string.h>

static void read_whatever_is_there(const fuzz_input *input, hdf5_file *file, const char *group, int depth)
{
    error_state *error = &input->mr->error;
    name_list names, strings;
    hdf5_list(input->memory, file, group, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = arena_format(input->memory, "%s/%s", group, names.items[i]);
        if (depth)
            read_whatever_is_there(input, file, path, depth - 1);
        hdf5_read_strings(input->memory, file, path, NULL, &strings);
        fuzz_succeeded(input);
        hdf5_dataset *dataset = hdf5_dataset_open(error, file, path);
        float values[100];
        if (dataset && mr_shape_size(dataset->shape) <= (int64_t)COUNT_OF(values))
            hdf5_dataset_read(error, dataset, MR_FLOAT32, values);
        hdf5_dataset_close(dataset);
        fuzz_succeeded(input);
    }
}

/* Each three bytes are a place in the catalog of a file with every layout, and bits to flip there. */
bool fuzz_catalog(const fuzz_input *input)
{
    error_state *error = &input->mr->error;
    size_t size;
    char *bytes = file_read(error, LAYOUTS_FILE, SIZE_MAX, &size);
    hdf5_file *sound = hdf5_open_bytes(error, "sound", bytes, size, false);
    hdf5_file *file = hdf5_file_new(error, "forged");
    REQUIRE(sound && file);
    file->bytes = bytes;
    file->size = size;
    file->is_trusted = true;

    hdf5_answer forged = {memory_allocate(error, sound->catalog.size + 1, 1), sound->catalog.size};
    memcpy(forged.bytes, sound->catalog.bytes, forged.size);
    for (const uint8_t *flip = input->bytes; flip + 3 <= input->bytes + input->size; flip += 3)
        ((uint8_t *)forged.bytes)[(size_t)(flip[0] | flip[1] << 8) % forged.size] ^= flip[2];
    bool accepted = hdf5_catalog_adopt(error, file, forged);
    if (accepted)
        read_whatever_is_there(input, file, "", 1);
    hdf5_close(file);
    hdf5_close(sound);
    memory_free(bytes);
    return fuzz_succeeded(input) && accepted;
}
