/* The architectures that pretrained models may have. A new one adds a line to this list. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "formats/hub/architectures/architecture.h"

#define ARCHITECTURES(X) \
    X(bert_architecture) \
    X(distilbert_architecture) \
    X(gpt2_architecture) \
    X(llama_architecture) \
    X(qwen2_architecture) \
    X(resnet_architecture) \
    X(roberta_architecture) \
    X(vit_architecture) \
    X(xlm_roberta_architecture) \
    X(timm_resnet_architecture) \
    X(timm_vit_architecture)

#define DECLARE(kind) extern const architecture kind;
#define ADDRESS(kind) &(kind),

ARCHITECTURES(DECLARE)

static const architecture *const architectures[] = {ARCHITECTURES(ADDRESS)};

static bool check_needs_no_code(error_state *error, const json_t *config)
{
    if (json_object_size(json_object_get(config, "auto_map")))
        return FAIL(error, MR_UNSUPPORTED,
                    "the model brings its own Python code (auto_map), which is never run; choose one that "
                    "transformers opens without trust_remote_code");
    return !json_object_size(json_object_get(config, "quantization_config")) ||
           FAIL(error, MR_UNSUPPORTED, "the model is quantized; give the one that it was made from");
}

const architecture *architecture_find(arena *memory, const json_t *config)
{
    if (!check_needs_no_code(memory->error, config))
        return NULL;
    const char *variant = json_string_at(config, "architecture");
    const char *type = json_string_at(config, "model_type");
    bool is_of_timm = variant && !type;
    text known = {.memory = memory};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        const architecture *kind = architectures[i];
        if (kind->is_variant ? is_of_timm && kind->is_variant(variant) : text_equal(kind->name, type))
            return kind;
        text_append(&known, "%s%s", i ? ", " : "", kind->name);
    }
    if (type || variant)
        error_set(memory->error, MR_UNSUPPORTED, "the architecture \"%s\" is not supported; these are: %s",
                  type ? type : variant, text_string(&known));
    else
        error_set(memory->error, MR_BAD_DATA,
                  "it names no model_type, so it is not from transformers or timm");
    return NULL;
}
