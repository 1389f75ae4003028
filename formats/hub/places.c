/* Where each weight lies among the tensors of PyTorch's model. */
#include "formats/hub/places.h"

#include "core/base/text/text.h"

#include <fnmatch.h>
#include <string.h>

bool matches_any(const char *name, const char *const *patterns)
{
    for (; patterns && *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

bool layer_is_of_head(const architecture *kind, const mr_layer *layer)
{
    return text_equal(layer->name, kind->classifier) || matches_any(layer->name, kind->head);
}

static const char *pytorch_name(const char *ours)
{
    static const char *const names[][2] = {{"bias", "bias"},
                                           {"beta", "bias"},
                                           {"moving_mean", "running_mean"},
                                           {"moving_variance", "running_var"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(names[i][0], ours))
            return names[i][1];
    return "weight";
}

/* For a weight such as "query/kernel"; NULL for one that has no such stem. */
static const projection_name *projection_of(const architecture *kind, const char *name)
{
    size_t length = strcspn(name, "/");
    for (const projection_name *row = kind->projections; name[length] && row && row->ours; row++)
        if (strlen(row->ours) == length && strncmp(row->ours, name, length) == 0)
            return row;
    return NULL;
}

/* Axis i of the tensor is the weight's axis order[i]. Parts lie along the weight's last. */
static void lay_out(tensor_place *place, mr_shape shape, const int *order)
{
    int last = shape.rank - 1;
    int64_t stride = 1;
    place->shape.rank = shape.rank;
    for (int axis = last; axis >= 0; axis--) {
        place->shape.dims[axis] = shape.dims[order[axis]] * (order[axis] == last ? place->parts : 1);
        place->strides[order[axis]] = stride;
        stride *= place->shape.dims[axis];
    }
    place->offset = place->part * shape.dims[last] * place->strides[last];
}

bool place_weight(arena *memory, const architecture *kind, const char *prefix, const weight *w,
                  tensor_place *place)
{
    static const int unchanged[MR_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7}, outputs_first[] = {1, 0},
                     filters_first[] = {3, 2, 0, 1};
    const projection_name *projection = projection_of(kind, w->name);
    const char *role = projection ? strchr(w->name, '/') + 1 : w->name;
    bool is_of_head = layer_is_of_head(kind, w->layer);
    *place = (tensor_place){.part = projection ? projection->part : 0,
                            .parts = projection && projection->parts ? projection->parts : 1};
    place->module = arena_format(memory, "%s%s%s%s", is_of_head ? "" : prefix, w->layer->name,
                                 projection ? "." : "", projection ? projection->theirs : "");
    if (!place->module)
        return false;

    bool is_kernel = text_equal(role, "kernel");
    bool is_transposed = is_kernel && w->shape.rank == 2 && (is_of_head || !kind->has_inputs_first);
    lay_out(place, w->shape,
            is_kernel && w->shape.rank == 4 ? filters_first
            : is_transposed                 ? outputs_first
                                            : unchanged);
    bool is_bare = matches_any(w->layer->name, kind->parameters);
    place->shape = is_bare ? shape_with_first(1, place->shape) : place->shape;
    place->name = is_bare ? place->module : arena_format(memory, "%s.%s", place->module, pytorch_name(role));
    return place->name;
}
