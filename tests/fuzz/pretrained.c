/* The fuzz target for a pretrained model's config.json. */
#include "formats/hub/build.h"
#include "formats/hub/places.h"
#include "formats/hub/task.h"
#include "tests/fuzz/targets.h"

#include <string.h>

static const char processor[] = "{\"image_processor_type\": \"ViTImageProcessor\", \"size\": 12}";

/* Each weight must lie inside its tensor. */
static void check_places(const hub_record *record, const mr_model *model)
{
    for (size_t i = 0; i < model->weights.count; i++) {
        const weight *w = model->weights.items[i].weight;
        tensor_place place;
        REQUIRE(place_weight(record->memory, record->kind, record->kind->prefix, w, &place));
        int64_t last = place.offset;
        for (int axis = 0; axis < w->shape.rank; axis++)
            last += (w->shape.dims[axis] - 1) * place.strides[axis];
        REQUIRE(place.offset >= 0 && last < mr_shape_size(place.shape));
    }
}

bool fuzz_pretrained(const fuzz_input *input)
{
    fuzz_file(input, CONFIG_FILE, input->bytes, input->size);
    fuzz_file(input, PROCESSOR_FILE, processor, strlen(processor));
    hub_record record;
    mr_model *model = record_read_folder(input->memory, input->folder, &record)
                          ? hub_build(input->mr, &record, NULL, &(network){0})
                          : NULL;
    bool is_built = model && task_compile(&record, model);
    if (is_built)
        check_places(&record, model);
    record_free(&record);
    REQUIRE(fuzz_succeeded(input) == is_built);
    return is_built;
}
