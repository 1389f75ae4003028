/* What the networks of keras.applications have in common: their input, and how they end. */
#include "core/applications/backbone.h"

#include "core/base/text/text.h"
#include "core/context/context.h"

backbone backbone_start(mr_context *mr, int classes, mr_shape input_shape, mr_optional include_top,
                        const char *pooling)
{
    backbone net = {mr,
                    {.error = &mr->error},
                    classes ? classes : 1000,
                    optional_or(include_top, true) != 0,
                    .pooling = pooling};
    if (classes < 0)
        error_set(&mr->error, MR_INVALID_ARGUMENT, "classes is %d, but must be more than 0", classes);
    if (pooling && !text_equal(pooling, "avg") && !text_equal(pooling, "max"))
        error_set(&mr->error, MR_INVALID_ARGUMENT, "pooling is \"%s\", but must be \"avg\" or \"max\"",
                  pooling);
    int64_t side = net.include_top ? 224 : MR_UNKNOWN;
    net.input = mr_input(mr, input_shape.rank ? input_shape : MR_SHAPE(side, side, 3));
    return net;
}

const char *backbone_name(backbone *net, const char *stem, const char *part)
{
    return arena_format(&net->names, "%s_%s", stem, part);
}

mr_model *backbone_finish(backbone *net, mr_symbol *features, const char *model_name, bool names_pooling)
{
    mr_symbol *x = features;
    if (net->include_top || text_equal(net->pooling, "avg"))
        x = mr_call(mr_global_average_pooling2d(net->mr, .name = names_pooling ? "avg_pool" : NULL), x);
    else if (net->pooling)
        x = mr_call(mr_global_max_pooling2d(net->mr, .name = names_pooling ? "max_pool" : NULL), x);
    if (net->include_top)
        x = mr_call(mr_dense(net->mr, net->classes, "softmax", "predictions"), x);
    mr_model *model = mr_functional(MR_SYMBOLS(net->input), MR_SYMBOLS(x));
    if (model)
        model->name = arena_string(&model->base.memory, model_name);
    arena_free(&net->names);
    return object_ready(model) ? model : NULL;
}
