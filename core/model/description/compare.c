/* Finding the first difference between two descriptions of an architecture. */
#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/model/description/description.h"

static bool differs(error_state *error, const char *layer, const char *what, const json_t *ours,
                    const json_t *stored)
{
    arena scratch = {.error = error};
    const char *now = ours ? json_text(&scratch, ours, JSON_COMPACT) : NULL;
    const char *before = stored ? json_text(&scratch, stored, JSON_COMPACT) : NULL;
    error_set(error, MR_INVALID_ARGUMENT, "layer \"%s\": %s is %.200s here, but was %.200s",
              layer ? layer : "", what, now ? now : "missing", before ? before : "missing");
    arena_free(&scratch);
    return false;
}

/* Only stored keys count, so that one added by a later version is no difference. */
static const char *differing_key(const json_t *ours, const json_t *stored)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)stored, key, value) {
        if (!json_equal(json_object_get(ours, key), value))
            return key;
    }
    return NULL;
}

static bool graphs_match(const json_t *ours, const json_t *stored)
{
    const json_t *now = json_object_get(ours, "calls");
    const json_t *before = json_object_get(stored, "calls");
    bool same = json_array_size(now) == json_array_size(before);
    for (size_t i = 0; same && i < json_array_size(now); i++)
        same = !differing_key(json_array_get(now, i), json_array_get(before, i));
    for (const char *const *key = MR_NAMES("inputs", "outputs"); same && *key; key++)
        same = json_equal(json_object_get(ours, *key), json_object_get(stored, *key));
    return same;
}

static bool layers_match(error_state *error, const json_t *ours, const json_t *stored)
{
    const json_t *config = json_object_get(ours, "config");
    const json_t *stored_config = json_object_get(stored, "config");
    const char *name = json_string_at(config, "name");
    for (const char *const *key = MR_NAMES("class", "activity_regularizer"); *key; key++)
        if (!json_equal(json_object_get(ours, *key), json_object_get(stored, *key)))
            return differs(error, name, *key, json_object_get(ours, *key), json_object_get(stored, *key));
    const char *key = differing_key(config, stored_config);
    if (key)
        return differs(error, name, key, json_object_get(config, key), json_object_get(stored_config, key));
    const json_t *nested = json_object_get(ours, "model");
    return !nested || graphs_match(nested, json_object_get(stored, "model")) ||
           FAIL(error, MR_INVALID_ARGUMENT, "the layers inside \"%s\" are connected differently", name);
}

static bool adapters_match(error_state *error, const json_t *ours, const json_t *stored)
{
    if (json_array_size(ours) != json_array_size(stored))
        return FAIL(error, MR_INVALID_ARGUMENT, "there are %zu LoRA adapters here, but there were %zu",
                    json_array_size(ours), json_array_size(stored));
    for (size_t i = 0; i < json_array_size(ours); i++) {
        const json_t *now = json_array_get(ours, i);
        const json_t *before = json_array_get(stored, i);
        for (const char *const *key = MR_NAMES("kernel", "rank", "alpha"); *key; key++)
            if (!json_equal(json_object_get(now, *key), json_object_get(before, *key))) {
                differs(error, json_string_at(now, "kernel"), *key, json_object_get(now, *key),
                        json_object_get(before, *key));
                error_prefix(error, "LoRA");
                return false;
            }
    }
    return true;
}

bool descriptions_match(error_state *error, const json_t *ours, const json_t *stored)
{
    const json_t *now = json_object_get(ours, "layers");
    const json_t *before = json_object_get(stored, "layers");
    for (size_t i = 0; i < json_array_size(now) && i < json_array_size(before); i++)
        if (!layers_match(error, json_array_get(now, i), json_array_get(before, i)))
            return false;
    if (json_array_size(now) != json_array_size(before))
        return FAIL(error, MR_INVALID_ARGUMENT, "there are %zu layers here, but there were %zu",
                    json_array_size(now), json_array_size(before));
    if (!graphs_match(json_object_get(ours, "model"), json_object_get(stored, "model")))
        return FAIL(error, MR_INVALID_ARGUMENT, "the layers are connected differently");
    return adapters_match(error, json_object_get(ours, "adapters"), json_object_get(stored, "adapters"));
}
