/* Warm starts: taking the weights that fit from another model. */
#include "estimator/estimator.h"

#include "core/model/adapters.h"
#include "core/model/signature_file.h"
#include "core/model/stored.h"
#include "data/preprocessing/compare.h"
#include "data/preprocessing/remember.h"

#include <millrace/layers/normalization.h>
#include <millrace/saving.h>

#include <fnmatch.h>
#include <string.h>

/* The other model, as far as a warm start needs it. */
typedef struct warm_model {
    mr_scope *scope;
    arena memory;
    checkpoint opened;
    array_list weights;
    signature signature;
    bool brings_windows; /* in a preprocessing that training is going to keep */
} warm_model;

/* Whether `path` is `tail`, or `tail` inside further layers. */
static bool ends_with_path(const char *path, const char *tail)
{
    size_t extra = strlen(path) - strlen(tail);
    return strlen(path) >= strlen(tail) && strcmp(path + extra, tail) == 0 &&
           (!extra || path[extra - 1] == '/');
}

/* The weight of the same name. Failing that, the only one that differs just by the nesting of models. */
static const mr_array *counterpart(array_list source, const char *path)
{
    const mr_array *nested = NULL;
    size_t candidates = 0;
    for (const mr_array *other = source.items; other < source.items + source.count; other++) {
        if (strcmp(other->name, path) == 0)
            return other;
        if (ends_with_path(other->name, path) || ends_with_path(path, other->name)) {
            nested = other;
            candidates++;
        }
    }
    return candidates == 1 ? nested : NULL;
}

static bool is_chosen(const model_weight *entry, const char *pattern)
{
    return fnmatch(pattern, entry->weight->layer->name, 0) == 0 ||
           fnmatch(pattern, entry->path, FNM_LEADING_DIR) == 0;
}

static bool has_windows(error_state *error, const char *preprocessing)
{
    json_t *stages = remembered_skim(error, preprocessing);
    bool found = remembered_find(stages, "window");
    json_decref(stages);
    return found;
}

/* The targets' statistics that were just measured stay, since the other model's targets may be in any units.
 * But a forecast adds to the targets' standardized past, so its statistics go with the preprocessing. */
static bool keeps_measurement(const mr_model *model, const warm_model *from, const weight *w,
                              const bool *is_taken)
{
    bool is_of_targets = w->is_adapted && ((const mr_normalization_options *)w->layer->options)->invert;
    return is_of_targets && !(from->brings_windows && signature_takes_preprocessing(model, is_taken));
}

static bool take_weights(mr_model *model, warm_model *from, const char *path, const char *pattern,
                         bool *is_taken)
{
    arena *memory = &from->memory;
    text taken = {.memory = memory};
    text left = {.memory = memory};
    size_t taken_count = 0;
    for (size_t i = 0; i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        if (entry->weight->is_adapter)
            continue;
        const mr_array *other = is_chosen(entry, pattern) ? counterpart(from->weights, entry->path) : NULL;
        bool is_measured = keeps_measurement(model, from, entry->weight, is_taken);
        if (other && !is_measured && shape_equal(other->shape, entry->weight->shape)) {
            mr_model_set_weight(model, (mr_array){entry->path, other->dtype, other->shape, other->data});
            weight_clear_adapter(entry->weight);
            is_taken[i] = true;
            text_append(&taken, "%s%s", taken_count++ ? ", " : "", entry->path);
            continue;
        }
        text_append(&left, "%s%s", left.length ? ", " : "", entry->path);
        if (is_measured)
            text_append(&left, " (measured on this data)");
        else if (other)
            text_append(&left, " (%s here, %s there)", shape_text(entry->weight->shape).text,
                        shape_text(other->shape).text);
        else
            text_append(&left, is_chosen(entry, pattern) ? " (not there)" : " (not chosen)");
    }
    if (!taken_count)
        return FAIL(memory->error, MR_INVALID_ARGUMENT,
                    "%s: no weight suits a warm start of the layers \"%s\": %s", path, pattern,
                    text_string(&left));
    mr_context *mr = model->base.context;
    mr_log(mr, MR_LOG_INFO, "warm start took %zu of %zu weights from %s: %s", taken_count,
           model->weights.count, path, text_string(&taken));
    if (left.length)
        mr_log(mr, MR_LOG_INFO, "warm start did not take %s", text_string(&left));
    return object_ready(mr);
}

/* With any adapters merged. */
static bool list_weights(warm_model *from, mr_model *other)
{
    bool listed = object_ready(other) && model_initialize(other);
    for (size_t i = 0; listed && i < other->weights.count; i++) {
        const weight *w = other->weights.items[i].weight;
        if (w->is_adapter)
            continue;
        mr_array next = {other->weights.items[i].path, MR_FLOAT32, w->shape,
                         weight_floats(&from->memory, w, true)};
        listed = next.data && LIST_PUSH(&from->memory, &from->weights, next);
    }
    if (listed)
        from->signature = other->signature;
    return listed;
}

static bool open_source(warm_model *from, mr_context *mr, const char *path)
{
    *from = (warm_model){mr_scope_begin(mr), .memory = {.error = &mr->error}};
    if (!path_has_checkpoint(path))
        return list_weights(from, mr_model_load(mr, path, .skip_optimizer_state = true));
    if (!checkpoint_open_any(mr, path, &from->opened))
        return false;
    if (checkpoint_has_adapters(&from->opened))
        return list_weights(from, checkpoint_load_model(&from->opened, mr, false));
    /* Any other is read directly, since it may be of a model_fn or of custom layers. */
    return checkpoint_read_weights(&from->opened, &from->weights) &&
           remembered_load(&from->memory, from->opened.file, &from->signature);
}

static warm_source close_source(warm_model *from, const char *layer_pattern)
{
    warm_source identity = {hash_string(0, layer_pattern), from->signature.run};
    for (size_t i = 0; !from->memory.error->code && i < from->weights.count; i++)
        identity.weights =
            hash_bytes(identity.weights, from->weights.items[i].data, array_bytes(&from->weights.items[i]));
    checkpoint_close(&from->opened);
    arena_free(&from->memory);
    mr_scope_end(from->scope);
    return identity;
}

warm_source warm_start(mr_model *model, const char *path, const char *layer_pattern, bool new_preprocessing)
{
    warm_model from;
    bool *is_taken = open_source(&from, model->base.context, path)
                         ? arena_allocate(&from.memory, model->weights.count + 1, sizeof *is_taken)
                         : NULL;
    from.brings_windows =
        is_taken && !new_preprocessing && has_windows(from.memory.error, from.signature.preprocessing);
    if (is_taken && take_weights(model, &from, path, layer_pattern, is_taken)) {
        signature carried = from.signature;
        if (model->inputs.count == 1)
            carried.preprocessing =
                preprocessing_fitted(&from.memory, carried.preprocessing,
                                     shape_without_first(mr_symbol_describe(model->inputs.items[0]).shape));
        signature_follow_weights(model, &carried, is_taken);
    }
    return close_source(&from, layer_pattern);
}

warm_source warm_start_identify(mr_context *mr, const char *path, const char *layer_pattern)
{
    warm_model from;
    open_source(&from, mr, path);
    return close_source(&from, layer_pattern);
}
