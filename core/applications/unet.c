/* A U-Net, which gives each pixel of an image a class. */
#include "core/applications/sized.h"

#include "core/base/integers.h"

#include <millrace/layers.h>

enum {
    FIRST_FILTERS = 16,
    MOST_HALVINGS = 4,
    LEAST_SIDE = 8, /* of the coarsest level */
};

static mr_symbol *convolve_twice(mr_context *mr, mr_symbol *x, int filters)
{
    for (int i = 0; i < 2; i++) {
        x = mr_call(mr_conv2d(mr, filters, {3}, .padding = "same", .use_bias = MR_SET(false)), x);
        x = mr_call(mr_batch_normalization(mr, .momentum = MR_SET(0.8)), x);
        x = mr_call(mr_activation(mr, "relu"), x);
    }
    return x;
}

/* Pooling has rounded an odd side up, so doubling it leaves a row or a column over. */
static mr_symbol *enlarge(mr_context *mr, mr_symbol *x, mr_shape size)
{
    int rows = (int)(size.dims[0] % 2), columns = (int)(size.dims[1] % 2);
    x = mr_call(mr_up_sampling2d(mr), x);
    return rows || columns ? mr_call(mr_cropping2d(mr, {{0, rows}, {0, columns}}), x) : x;
}

static mr_symbol *add_level(mr_context *mr, mr_symbol *x, int level)
{
    int filters = FIRST_FILTERS << level;
    mr_symbol *fine = convolve_twice(mr, x, filters);
    mr_shape size = sized_shape(fine);
    if (level == MOST_HALVINGS || smaller(size.dims[0], size.dims[1]) < 2 * (int64_t)LEAST_SIDE)
        return fine;
    mr_symbol *coarse = add_level(mr, mr_call(mr_max_pooling2d(mr, .padding = "same"), fine), level + 1);
    coarse = enlarge(mr, mr_call(mr_conv2d(mr, filters, {1}), coarse), size);
    return convolve_twice(mr, mr_call(mr_concatenate(mr), fine, coarse), filters);
}

static mr_symbol *build(const network_plan *plan)
{
    mr_context *mr = plan->context;
    mr_symbol *x = plan->inputs.items[0].symbol;
    mr_shape shape = sized_shape(x);
    if (plan->inputs.count != 1 || shape.rank < 2 || shape.rank > 3) {
        error_set(plan->memory->error, MR_BAD_DATA, "unet takes one image for each mask, and nothing else");
        return NULL;
    }
    if (shape.rank == 2)
        x = mr_call(mr_reshape(mr, MR_SHAPE(shape.dims[0], shape.dims[1], 1)), x);
    return mr_call(mr_conv2d(mr, plan->outputs, {1}), add_level(mr, x, 0));
}

const sized_network unet_network = {build, .learning_rate = 0.003, .labels_pixels = true};
