/* Identity: returns its input. */
#include "core/base/text/json.h"
#include "core/layers/parts.h"

static mr_tensor *call(mr_builder *builder, const void *options, mr_tensor *x)
{
    (void)options;
    end_mask_by_convention(builder);
    return x;
}

static const option table[] = {
    {LAYER_NAME_OPTION(mr_identity_options)},
    {0},
};

/* Where an Identity would end a mask that it keeps here, a linear Activation stands in. */
static json_t *export_config(json_t *config, keras_export *file)
{
    if (!file->conventions->preprocessing_ends_mask || file->layer->conventions->preprocessing_ends_mask)
        return config;
    file->class_name = "Activation";
    return json_with(config, "activation", json_string("linear"));
}

const layer_type identity_type = {"Identity",
                                  table,
                                  sizeof(mr_identity_options),
                                  .keeps_mask = true,
                                  .keras = {.export_config = export_config,
                                            .rearranges = true,
                                            .returns_input = true,
                                            .may_end_mask = true,
                                            .can_keep_mask = true},
                                  .call = call};

LAYER_CONSTRUCTOR(identity)
