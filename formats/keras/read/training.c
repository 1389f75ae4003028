/* Reading what a Keras model was compiled with, and its optimizer's state. */
#include "formats/keras/read/reader.h"

#include "core/base/text/json.h"
#include "core/model/options/option_kinds.h"
#include "core/training/setup.h"

#include <string.h>

/* What one output gets of a setting that may be a dictionary, a list with an entry for each, or common. */
static const json_t *share_of(const json_t *setting, bool is_list_of_outputs, const mr_model *model,
                              size_t output)
{
    if (json_is_object(setting) && !*keras_class_name(setting)) {
        const json_t *by_key = model->output_keys ? keras_get(setting, model->output_keys[output]) : NULL;
        return by_key ? by_key : keras_get(setting, model->output_names.items[output]);
    }
    return is_list_of_outputs ? option_unwrap(json_array_get(setting, output)) : setting;
}

/* In a flat list, Keras 2 means every metric for every output, and Keras 3 one for each. */
static bool lists_outputs(const keras_reader *reader, const json_t *metrics, size_t output_count)
{
    for (size_t i = 0; i < json_array_size(metrics); i++)
        if (json_is_array(option_unwrap(json_array_get(metrics, i))))
            return true;
    return reader->generation == KERAS3 && output_count > 1 && json_array_size(metrics) == output_count;
}

/* Keras 2 stores the names of metrics with their output's before them. Takes over `metric`. */
static json_t *without_prefix(json_t *metric, const char *output_name)
{
    const char *name = json_string_at(json_object_get(metric, "config"), "name");
    size_t length = strlen(output_name);
    if (!name || strncmp(name, output_name, length) != 0 || name[length] != '_')
        return metric;
    json_t *config = json_deep_copy(json_object_get(metric, "config"));
    config = json_with(config, "name", json_string(name + length + 1));
    return json_with(metric, "config", config);
}

static json_t *metrics_of(const keras_reader *reader, const json_t *setting, const mr_model *model,
                          size_t output)
{
    const json_t *share =
        share_of(setting, lists_outputs(reader, setting, model->outputs.count), model, output);
    size_t count = json_is_array(share) ? json_array_size(share) : share && !json_is_null(share);
    bool has_prefixes = reader->generation == KERAS2 && model->outputs.count > 1;
    json_t *metrics = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *metric =
            keras_component(reader, &metric_family, json_is_array(share) ? json_array_get(share, i) : share);
        metrics = json_appended(
            metrics, has_prefixes ? without_prefix(metric, model->output_names.items[output]) : metric);
    }
    return metrics;
}

static json_t *output_of(const keras_reader *reader, const json_t *stored, const mr_model *model,
                         size_t output)
{
    const json_t *losses = keras_get(stored, "loss");
    const json_t *weights = keras_get(stored, "loss_weights");
    const json_t *share = share_of(weights, json_is_array(weights), model, output);
    return json_pack(
        "{so sf so so}", "loss",
        keras_component(reader, &loss_family, share_of(losses, json_is_array(losses), model, output)),
        "loss_weight", json_is_number(share) ? json_number_value(share) : 1.0, "metrics",
        metrics_of(reader, keras_get(stored, "metrics"), model, output), "weighted_metrics",
        metrics_of(reader, keras_get(stored, "weighted_metrics"), model, output));
}

/* In Keras 2, an optimizer is a legacy one unless it says that it is not. */
static json_t *optimizer_of(const keras_reader *reader, const json_t *stored)
{
    const json_t *given = keras_get(stored, "optimizer_config");
    given = given ? given : keras_get(stored, "optimizer");
    const json_t *inner = keras_get(keras_get(given, "config"), "inner_optimizer"); /* under loss scaling */
    given = inner ? inner : given;
    if (!json_is_object(given))
        return given ? json_deep_copy(given) : json_null();
    json_t *config = json_deep_copy(keras_get(given, "config"));
    config = config ? config : json_object();
    if (reader->generation == KERAS2 && !json_object_get(config, "is_legacy_optimizer"))
        config = json_with(config, "is_legacy_optimizer", json_true());
    const json_t *rate = json_object_get(config, "learning_rate");
    if (json_is_object(rate))
        config = json_with(config, "learning_rate", keras_component(reader, &schedule_family, rate));
    return json_with(keras_component(reader, &optimizer_family, given), "config", config);
}

bool keras_read_training(keras_reader *reader, const json_t *stored, mr_model *model)
{
    if (!json_object_size(stored))
        return true;
    json_t *outputs = json_array();
    for (size_t i = 0; i < model->outputs.count; i++)
        outputs = json_appended(outputs, output_of(reader, stored, model, i));
    json_t *description = json_pack("{so so}", "optimizer", optimizer_of(reader, stored), "outputs", outputs);
    bool read =
        description ? training_restore(model, description) : error_out_of_memory(reader->memory.error);
    json_decref(description);
    return read;
}

typedef struct stored_state {
    error_state *error;
    hdf5_file *file;
    name_list paths;
    size_t first_slot;
} stored_state;

/* Leaves `values` alone, and returns false without an error, if the array has another shape. */
static bool read_if_fitting(const stored_state *state, size_t position, mr_dtype dtype, mr_shape shape,
                            void *values)
{
    hdf5_dataset *dataset = hdf5_dataset_open(state->error, state->file, state->paths.items[position]);
    bool read = dataset && shape_equal(dataset->shape, shape) &&
                hdf5_dataset_read(state->error, dataset, dtype, values);
    hdf5_dataset_close(dataset);
    return read;
}

static bool read_slots(const stored_state *state, const keras_state_layout *layout, weight_list weights,
                       mr_model *model)
{
    /* Some versions store one more kind of slot, which they never use. */
    size_t extra = state->paths.count - state->first_slot - layout->slot_count * weights.count;
    if (extra != 0 && extra != weights.count && extra != layout->has_momentum_product)
        return false;
    keras_number_weights(model);
    for (size_t i = 0; i < weights.count; i++) {
        for (size_t slot = 0; slot < layout->slot_count; slot++) {
            float *values = model_slot_storage(model, weights.items[i]->mark, (int)slot);
            size_t position = state->first_slot + keras_slot_position(layout, i, slot);
            if (!values || !read_if_fitting(state, position, MR_FLOAT32, weights.items[i]->shape, values))
                return false;
        }
    }
    return true;
}

bool keras_read_optimizer_state(keras_reader *reader, hdf5_file *file, const keras_part *whole,
                                mr_model *model)
{
    arena *memory = &reader->memory;
    stored_state state = {.error = memory->error, .file = file};
    weight_list weights;
    if (!model->training || !model->training->optimizer.type)
        return true;
    const char *group = hdf5_has(file, "optimizer_weights")           ? "optimizer_weights"
                        : hdf5_has(file, "optimizer/inner_optimizer") ? "optimizer/inner_optimizer"
                                                                      : "optimizer";
    if (!keras_listed_paths(memory, file, group, &state.paths) ||
        !keras_trainable_weights(memory, whole, &weights))
        return false;
    keras_state_layout layout = keras_state_layout_of(model, reader->generation, weights.count);
    /* Old optimizers lack the count. The other scalars follow from it and from the configuration. */
    if (state.paths.count && read_if_fitting(&state, 0, MR_INT64, (mr_shape){0}, &model->iterations))
        state.first_slot = 1 + layout.has_learning_rate;
    if (layout.has_momentum_product && state.first_slot < state.paths.count)
        state.first_slot += read_if_fitting(&state, state.first_slot, MR_FLOAT32, (mr_shape){0}, &(float){0});
    if (model->iterations < 0 ||
        (state.paths.count > state.first_slot && !read_slots(&state, &layout, weights, model))) {
        model_reset_optimizer(model);
        if (!memory->error->code)
            mr_log(reader->mr, MR_LOG_WARNING,
                   "%s: the optimizer's stored state does not fit the trainable weights, so it starts afresh",
                   reader->path);
    }
    return !memory->error->code;
}
