/* A model's setup: reading it from a description, describing it, and checking that it is enough. */
#include "core/training/setup.h"

#include "core/base/text/json.h"
#include "core/context/context.h"

#include <string.h>
#include <xxhash.h>

static const char *const metric_keys[] = {[false] = "metrics", [true] = "weighted_metrics"};

static bool read_metrics(const mr_context *mr, arena *memory, const json_t *source, bool weighted,
                         compiled_output *output)
{
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(source, metric_keys[weighted]), index, item) {
        if (json_is_null(item))
            continue;
        compiled_metric metric = {.name = arena_string(memory, component_name(item)), .weighted = weighted};
        if (!metric.name || !metric_from_json(mr, memory, item, &metric.part) ||
            !LIST_PUSH(memory, &output->metrics, metric))
            return false;
    }
    return true;
}

static bool read_output(const mr_context *mr, arena *memory, const json_t *source, compiled_output *output)
{
    const json_t *loss_weight = json_object_get(source, "loss_weight");
    output->loss_weight = json_is_number(loss_weight) ? json_number_value(loss_weight) : 1;
    return loss_from_json(mr, memory, json_object_get(source, "loss"), &output->loss) &&
           read_metrics(mr, memory, source, false, output) && read_metrics(mr, memory, source, true, output);
}

static bool read_setup(const mr_model *model, const json_t *description, training_setup *setup)
{
    arena *memory = &setup->memory;
    const json_t *outputs = json_object_get(description, "outputs");
    if (json_array_size(outputs) > model->outputs.count)
        return FAIL(memory->error, MR_BAD_DATA, "there are losses for %zu outputs, but the model has %zu",
                    json_array_size(outputs), model->outputs.count);
    setup->outputs = arena_allocate(memory, model->outputs.count + 1, sizeof *setup->outputs);
    for (size_t i = 0; setup->outputs && i < model->outputs.count; i++)
        if (!read_output(model->base.context, memory, json_array_get(outputs, i), &setup->outputs[i]))
            return false;
    return setup->outputs && optimizer_from_json(memory, json_object_get(description, "optimizer"),
                                                 &setup->optimizer, &setup->schedule);
}

static void destroy_setup(void *handle)
{
    arena_free(&((training_setup *)handle)->memory);
}

static bool attach_setup(mr_model *model)
{
    training_setup *setup = object_new(model->base.context, sizeof *setup, destroy_setup);
    if (setup && object_hold(model, setup))
        model->training = setup;
    return model->training;
}

bool training_restore(mr_model *model, const json_t *description)
{
    if (!object_ready(model))
        return false;
    if (!json_is_object(description) && !model->training)
        return true;
    training_setup fresh = {.memory = {.error = model->base.memory.error}};
    if (!read_setup(model, description, &fresh) || (!model->training && !attach_setup(model))) {
        arena_free(&fresh.memory);
        return false;
    }
    const optimizer_options *options = fresh.optimizer.type ? fresh.optimizer.options : NULL;
    if (options && options->follows_run) /* a hook may compile in the middle of one */
        fresh.run = model->training->run;
    destroy_setup(model->training);
    fresh.base = model->training->base;
    *model->training = fresh;
    model->version++;
    return true;
}

static json_t *describe_output(const compiled_output *output)
{
    json_t *described = json_pack("{so sf s[] s[]}", "loss", component_to_json(&output->loss), "loss_weight",
                                  output->loss_weight, metric_keys[false], metric_keys[true]);
    for (size_t i = 0; i < output->metrics.count; i++) {
        const compiled_metric *metric = &output->metrics.items[i];
        json_t *list = json_object_get(described, metric_keys[metric->weighted]);
        if (json_array_append_new(list, component_to_json(&metric->part))) {
            json_decref(described);
            return NULL;
        }
    }
    return described;
}

json_t *training_describe(const mr_model *model)
{
    const training_setup *setup = model->training;
    if (!setup)
        return json_null();
    json_t *description =
        json_pack("{so s[]}", "optimizer", optimizer_to_json(&setup->optimizer, &setup->schedule), "outputs");
    for (size_t i = 0; description && i < model->outputs.count; i++) {
        if (json_array_append_new(json_object_get(description, "outputs"),
                                  describe_output(&setup->outputs[i]))) {
            json_decref(description);
            description = NULL;
        }
    }
    if (!description)
        error_out_of_memory(model->base.memory.error);
    return description;
}

static uint64_t hash_component(error_state *error, uint64_t hash, const component *part)
{
    arena scratch = {.error = error};
    json_t *described = component_to_json(part);
    const char *text = json_text(&scratch, described, JSON_SORT_KEYS | JSON_ENCODE_ANY);
    hash = text ? XXH3_64bits_withSeed(text, strlen(text), hash) : hash;
    json_decref(described);
    arena_free(&scratch);
    return hash;
}

uint64_t training_score_definition(const mr_model *model, const component *metric)
{
    error_state *error = model->base.memory.error;
    uint64_t hash = metric ? hash_component(error, 0, metric) : 0;
    for (size_t i = 0; !metric && model->training && i < model->outputs.count; i++) {
        const compiled_output *output = &model->training->outputs[i];
        hash = XXH3_64bits_withSeed(&output->loss_weight, sizeof output->loss_weight, hash);
        hash = hash_component(error, hash, &output->loss);
    }
    return hash;
}

static bool check_losses(const mr_model *model)
{
    mr_context *mr = model->base.context;
    bool has_loss = model->function;
    for (size_t i = 0; model->training && i < model->calls.count; i++)
        has_loss |= model->calls.items[i]->has_objective;
    for (size_t i = 0; model->training && i < model->outputs.count; i++) {
        const compiled_output *output = &model->training->outputs[i];
        if (output->loss.problem)
            return FAIL(&mr->error, MR_UNSUPPORTED,
                        "output \"%s\": %s; choose another loss, or supply this one with mr_register_loss "
                        "before loading the model",
                        model->output_names.items[i], output->loss.problem);
        has_loss |= output->loss.type != NULL;
        for (size_t m = 0; m < output->metrics.count; m++)
            if (output->metrics.items[m].part.problem)
                mr_log(mr, MR_LOG_WARNING, "%s, so it is left out", output->metrics.items[m].part.problem);
    }
    return has_loss || FAIL(&mr->error, MR_INVALID_ARGUMENT,
                            "the model has no loss: compile it with one (mr_model_compile)");
}

static bool check_optimizer(const mr_model *model)
{
    error_state *error = model->base.memory.error;
    if (!mr_model_optimizer(model))
        return FAIL(error, MR_INVALID_ARGUMENT,
                    "the model has no optimizer: compile it with one (mr_model_compile)");
    const char *problem = model->training->optimizer.problem;
    return !problem || FAIL(error, MR_UNSUPPORTED, "%s; choose another optimizer", problem);
}

bool training_check(const mr_model *model, mr_mode mode)
{
    return object_ready(model) && (mode == MR_PREDICT || check_losses(model)) &&
           (mode != MR_TRAIN || check_optimizer(model));
}

bool training_needs_labels(const mr_model *model, size_t output)
{
    if (!model->training || output >= model->outputs.count)
        return false;
    const compiled_output *compiled = &model->training->outputs[output];
    for (size_t i = 0; i < compiled->metrics.count; i++)
        if (compiled->metrics.items[i].part.type)
            return true;
    return compiled->loss.type;
}

const char *mr_model_optimizer(const mr_model *model)
{
    return object_ready(model) && model->training ? model->training->optimizer.class_name : NULL;
}

const char *mr_model_loss(const mr_model *model, size_t output)
{
    if (!object_ready(model) || !model->training || output >= model->outputs.count)
        return NULL;
    const component *loss = &model->training->outputs[output].loss;
    return loss->type && loss->type->names[0] ? loss->type->names[0] : loss->class_name;
}
