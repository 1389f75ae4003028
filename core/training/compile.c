/* The public calls that compile a model. Each edits a description of the setup, then restores the whole. */
#include "core/base/text/text.h"
#include "core/context/context.h"
#include "core/training/setup.h"

#include <math.h>

typedef struct edit {
    mr_model *model;
    mr_context *context;
    json_t *description;
    arena scratch;
} edit;

/* These two take over `value`. */
static void put(edit *change, json_t *owner, const char *key, json_t *value)
{
    if (json_object_set_new(owner, key, value))
        error_out_of_memory(&change->context->error);
}

static void append(edit *change, json_t *list, json_t *value)
{
    if (json_array_append_new(list, value))
        error_out_of_memory(&change->context->error);
}

static json_t *output_at(const edit *change, size_t index)
{
    return json_array_get(json_object_get(change->description, "outputs"), index);
}

static edit begin_edit(mr_model *model)
{
    edit change = {model, model->base.context, .scratch = {.error = model->base.memory.error}};
    change.description = model->training ? training_describe(model) : json_pack("{s[]}", "outputs");
    for (size_t i = 0; !model->training && i < model->outputs.count; i++)
        append(&change, json_object_get(change.description, "outputs"),
               json_pack("{s[] s[]}", "metrics", "weighted_metrics"));
    if (!mr_model_optimizer(model))
        put(&change, change.description, "optimizer",
            json_pack("{ss s{}}", "class_name", "RMSprop", "config"));
    return change;
}

/* Slots that no update has touched yet hold their initial values. */
static bool keeps_same_state(const mr_model *model, optimizer_info a, optimizer_info b)
{
    for (int slot = 0; slot < MOST_SLOTS; slot++)
        if (!text_equal(a.slot_names[slot], b.slot_names[slot]) ||
            (!model->iterations && a.initial_slots[slot] != b.initial_slots[slot]))
            return false;
    return text_equal(a.class_name, b.class_name);
}

static mr_status finish_edit(edit *change)
{
    optimizer_info before = training_optimizer_info(change->model);
    if (training_restore(change->model, change->description) &&
        !keeps_same_state(change->model, before, training_optimizer_info(change->model)))
        model_reset_optimizer(change->model);
    json_decref(change->description);
    arena_free(&change->scratch);
    return object_status(change->model);
}

/* Whether a call for this output, or for all if it is NULL, goes on to the one at `index`. */
static bool is_chosen(const edit *change, const char *output, size_t index)
{
    return object_ready(change->model) &&
           (!output || text_equal(output, change->model->output_names.items[index]));
}

static bool check_output(edit *change, const char *output)
{
    const mr_model *model = change->model;
    if (model->function)
        return FAIL(&change->context->error, MR_INVALID_ARGUMENT,
                    "a model_fn gives its own losses and metrics, with mr_add_loss and mr_add_metric");
    text names = {.memory = &change->scratch};
    for (size_t i = 0; i < model->outputs.count; i++) {
        if (is_chosen(change, output, i))
            return true;
        text_append(&names, "%s\"%s\"", i ? ", " : "", model->output_names.items[i]);
    }
    return FAIL(&change->context->error, MR_INVALID_ARGUMENT, "the model has no output \"%s\"; it has %s",
                output ? output : "", text_string(&names));
}

/* The loss that an output is to have, given the one that it has. */
static json_t *requested_loss(edit *change, const loss_options *options, json_t *present)
{
    const char *name = options->given.loss;
    if (name ? !*name : !present || json_is_null(present))
        return json_null();
    error_state *error = &change->context->error;
    json_t *request = component_request(error, &loss_family, name ? name : component_class_name(present),
                                        name ? NULL : json_object_get(present, "config"), options);
    component loss;
    if (!request || !loss_from_json(change->context, &change->scratch, request, &loss) ||
        !component_require(error, &loss))
        return request;
    /* The user's own loss ignores the options that a file has for it, but none from a call may be lost. */
    if (name && loss.stored &&
        !options_from_json(&change->scratch, loss.type->options, json_object_get(request, "config"), NULL,
                           loss.options))
        error_prefix(error, "the loss %s", name);
    return request;
}

static void set_loss(edit *change, const loss_options *options)
{
    const mr_model_set_loss_options *given = &options->given;
    error_state *error = &change->context->error;
    if (given->weight.set && !isfinite(given->weight.value))
        error_set(error, MR_INVALID_ARGUMENT, "the weight of a loss must be a finite number");
    if (!check_output(change, given->output))
        return;
    bool has_loss = given->loss;
    for (size_t i = 0; i < change->model->outputs.count; i++) {
        json_t *output = output_at(change, i);
        if (!is_chosen(change, given->output, i))
            continue;
        put(change, output, "loss", requested_loss(change, options, json_object_get(output, "loss")));
        has_loss |= mr_model_loss(change->model, i) != NULL;
        if (given->weight.set)
            put(change, output, "loss_weight", json_real(given->weight.value));
    }
    if (!has_loss)
        error_set(error, MR_INVALID_ARGUMENT, "there is no loss yet for these options: give .loss too");
}

static void replace_metric(edit *change, json_t *list, json_t *request)
{
    for (size_t i = json_array_size(list); i-- > 0;)
        if (text_equal(component_name(json_array_get(list, i)), component_name(request)))
            json_array_remove(list, i);
    append(change, list, json_incref(request));
}

static void add_metric(edit *change, const metric_options *options)
{
    const mr_model_add_metric_options *given = &options->given;
    error_state *error = &change->context->error;
    if (!check_output(change, given->output))
        return;
    json_t *request =
        component_request(error, &metric_family, given->metric ? given->metric : "", NULL, options);
    component metric;
    if (request && metric_from_json(change->context, &change->scratch, request, &metric))
        component_require(error, &metric);
    const char *key = given->weighted ? "weighted_metrics" : "metrics";
    for (size_t i = 0; i < change->model->outputs.count; i++)
        if (is_chosen(change, given->output, i))
            replace_metric(change, json_object_get(output_at(change, i), key), request);
    json_decref(request);
}

static void set_metrics(edit *change, const char *const *names)
{
    for (size_t i = 0; i < change->model->outputs.count; i++) {
        json_array_clear(json_object_get(output_at(change, i), "metrics"));
        json_array_clear(json_object_get(output_at(change, i), "weighted_metrics"));
    }
    for (; *names; names++)
        add_metric(change, &(metric_options){.given.metric = *names});
}

static void amend_optimizer(edit *change, double learning_rate, bool lazy)
{
    error_state *error = &change->context->error;
    if (!isfinite(learning_rate) || learning_rate < 0) {
        error_set(error, MR_INVALID_ARGUMENT, "the learning rate is %g, but must be above 0", learning_rate);
        return;
    }
    const json_t *present = json_object_get(change->description, "optimizer");
    if (learning_rate > 0)
        json_object_del(json_object_get(present, "config"), "lora_rate");
    put(change, change->description, "optimizer",
        component_request(error, &optimizer_family, component_class_name(present),
                          json_object_get(present, "config"),
                          &(optimizer_options){.given.learning_rate = learning_rate, .lazy = lazy}));
}

mr_status mr_model_compile_ex(const mr_model_compile_options *given)
{
    mr_model_compile_options options;
    if (!OPTIONS_READ(&options, given))
        return object_status(options.model);
    edit change = begin_edit(options.model);
    if (options.optimizer)
        put(&change, change.description, "optimizer", optimizer_recipe(change.context, options.optimizer));
    if (options.learning_rate != 0 || options.lazy)
        amend_optimizer(&change, options.learning_rate, options.lazy);
    if (options.loss || options.from_logits || options.label_smoothing != 0)
        set_loss(&change, &(loss_options){.given = {.loss = options.loss,
                                                    .from_logits = options.from_logits,
                                                    .label_smoothing = options.label_smoothing}});
    if (options.metrics)
        set_metrics(&change, options.metrics);
    return finish_edit(&change);
}

mr_status mr_model_set_loss_ex(const mr_model_set_loss_options *given)
{
    loss_options options = {0};
    if (!OPTIONS_READ(&options.given, given))
        return object_status(options.given.model);
    edit change = begin_edit(options.given.model);
    set_loss(&change, &options);
    return finish_edit(&change);
}

mr_status mr_model_add_metric_ex(const mr_model_add_metric_options *given)
{
    metric_options options = {0};
    if (!OPTIONS_READ(&options.given, given))
        return object_status(options.given.model);
    edit change = begin_edit(options.given.model);
    add_metric(&change, &options);
    return finish_edit(&change);
}
