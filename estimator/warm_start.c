/* Warm starts: taking the weights that fit from another model. */
#include "estimator/estimator.h"

#include <millrace/saving.h>

#include <fnmatch.h>
#include <string.h>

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

static bool take_weights(mr_model *model, array_list source, const char *path, const char *pattern,
                         arena *scratch)
{
    text taken = {.memory = scratch};
    text left = {.memory = scratch};
    size_t taken_count = 0;
    for (size_t i = 0; i < model->weights.count; i++) {
        const model_weight *entry = &model->weights.items[i];
        const mr_array *other = is_chosen(entry, pattern) ? counterpart(source, entry->path) : NULL;
        if (other && shape_equal(other->shape, entry->weight->shape)) {
            mr_model_set_weight(model, (mr_array){entry->path, other->dtype, other->shape, other->data});
            text_append(&taken, "%s%s", taken_count++ ? ", " : "", entry->path);
            continue;
        }
        text_append(&left, "%s%s", left.length ? ", " : "", entry->path);
        if (other)
            text_append(&left, " (%s here, %s there)", shape_text(entry->weight->shape).text,
                        shape_text(other->shape).text);
        else
            text_append(&left, is_chosen(entry, pattern) ? " (not there)" : " (not chosen)");
    }
    if (!taken_count)
        return FAIL(scratch->error, MR_INVALID_ARGUMENT,
                    "%s: no weight suits a warm start of the layers \"%s\": %s", path, pattern,
                    text_string(&left));
    mr_context *mr = model->base.context;
    mr_log(mr, MR_LOG_INFO, "warm start took %zu of %zu weights from %s: %s", taken_count,
           model->weights.count, path, text_string(&taken));
    if (left.length)
        mr_log(mr, MR_LOG_INFO, "warm start did not take %s", text_string(&left));
    return object_ready(mr);
}

bool warm_start(mr_model *model, const char *path, const char *layer_pattern)
{
    mr_context *mr = model->base.context;
    mr_scope *scope = mr_scope_begin(mr);
    arena scratch = {.error = &mr->error};
    checkpoint opened = {0};
    array_list source = {0};
    if (path_has_checkpoint(path)) { /* read directly, since it may be of a model_fn or of custom layers */
        if (checkpoint_open_any(mr, path, &opened))
            checkpoint_read_weights(&opened, &source);
    } else {
        mr_model *other = mr_model_load(mr, path);
        for (mr_array next; (next = mr_model_weight(other, source.count)).data;)
            (void)LIST_PUSH(&scratch, &source, next);
    }
    bool taken = object_ready(mr) && take_weights(model, source, path, layer_pattern, &scratch);
    checkpoint_close(&opened);
    arena_free(&scratch);
    mr_scope_end(scope);
    return taken;
}
