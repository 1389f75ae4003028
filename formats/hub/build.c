/* From a record to a model's layers. */
#include "formats/hub/build.h"

#include "core/base/text/json.h"
#include "formats/hub/image_input.h"
#include "formats/hub/sentence_modules.h"
#include "formats/hub/task.h"

const char *hub_image_input(const hub_record *record, mr_shape *shape)
{
    arena *memory = record->memory;
    bool is_of_timm = record->kind->is_variant;
    json_t *settings = is_of_timm ? json_incref(json_object_get(record->config, "pretrained_cfg"))
                                  : record_parse(record, PROCESSOR_FILE);
    if (!settings) {
        error_set(memory->error, MR_BAD_DATA,
                  "there is no %s, which says how the model's images are prepared",
                  is_of_timm ? "pretrained_cfg in " CONFIG_FILE : PROCESSOR_FILE);
        return NULL;
    }
    const char *preprocessing = is_of_timm
                                    ? image_input_of_timm(memory, settings, shape)
                                    : image_input_of_processor(memory, settings, record->kind->name, shape);
    error_prefix(memory->error, "%s", is_of_timm ? CONFIG_FILE : PROCESSOR_FILE);
    json_decref(settings);
    return preprocessing;
}

/* Keys that every architecture of transformers obeys. */
static void refuse_general_keys(configuration config, const architecture *kind)
{
    config_expect(config, "pruned_heads", "{}");
    config_expect(config, "add_cross_attention", "false");
    config_expect(config, "is_encoder_decoder", "false");
    config_expect(config, "is_causal", kind->language_model_class ? "true" : "false");
}

mr_model *hub_build(mr_context *mr, const hub_record *record, const mr_model *donor, network *net)
{
    const architecture *kind = record->kind;
    *net = (network){mr,
                     record->memory,
                     record_config(record),
                     task_of(record),
                     .donor = donor,
                     .new_layer = kind->classifier};
    if (net->task == TASK_CLASSIFY)
        net->classes = task_classes(record);
    if (net->task == TASK_EMBED && !kind->reads_images && object_ready(mr))
        modules_configure(record, net);
    if (!object_ready(mr) || (kind->reads_images && !hub_image_input(record, &net->image_shape)))
        return NULL;
    refuse_general_keys(net->config, kind);
    mr_symbol *output = kind->build(net);
    output = APPLY(net, mr_identity(mr, net->task == TASK_EMBED ? "embedding" : "logits"), output);
    mr_model *model = mr_functional(net->inputs, MR_SYMBOLS(output));
    error_prefix(record->memory->error, CONFIG_FILE);
    return model;
}
