/* What a model is compiled with, as the target Keras spells it. */
#include "formats/keras/write/writer.h"

#include "core/training/setup.h"

#include <string.h>

/* The losses that both generations also have as a class of metric. */
static const char *const metric_classes[] = {"BinaryCrossentropy",
                                             "CategoricalCrossentropy",
                                             "CategoricalHinge",
                                             "Hinge",
                                             "KLDivergence",
                                             "MeanAbsoluteError",
                                             "MeanAbsolutePercentageError",
                                             "MeanSquaredError",
                                             "MeanSquaredLogarithmicError",
                                             "Poisson",
                                             "SparseCategoricalCrossentropy",
                                             "SquaredHinge",
                                             NULL};

static json_t *config_of(const keras_writer *writer, const component *part)
{
    json_t *config =
        options_to_keras(part->type->options, part->options, (option_generation)writer->generation);
    for (const option *row = part->type->options; row->key; row++) {
        json_t *lone = row->kind == OPTION_NUMBERS ? json_object_get(config, row->key) : NULL;
        if (json_is_number(lone))
            config = json_with(config, row->key, json_pack("[O]", lone));
    }
    return config;
}

static json_t *write_schedule(const keras_writer *writer, const char *class_name, json_t *config)
{
    json_object_del(config, "name");
    return keras_object(writer, "keras.optimizers.schedules", class_name, config);
}

/* Keras 3 has no legacy optimizers, but has a schedule for their `decay`. */
static json_t *without_legacy(keras_writer *writer, json_t *config)
{
    const training_setup *setup = writer->model->training;
    const optimizer_options *options = setup->optimizer.options;
    const keras_optimizer_traits *traits = keras_optimizer_of(writer->model);
    if ((traits->legacy_differs && traits->legacy_differs(options)) ||
        (options->decay != 0 && setup->schedule.type))
        keras_warn(
            writer, NULL,
            "Keras 3 has only a near match for this legacy optimizer, so further training will differ");
    if (options->decay == 0 || setup->schedule.type)
        return config;
    json_t *decay = json_pack("{sf si sf}", "initial_learning_rate", options->given.learning_rate,
                              "decay_steps", 1, "decay_rate", options->decay);
    return json_with(config, "learning_rate", write_schedule(writer, "InverseTimeDecay", decay));
}

static json_t *write_optimizer(keras_writer *writer)
{
    const training_setup *setup = writer->model->training;
    const optimizer_options *options = setup->optimizer.options;
    const char *class_name = setup->optimizer.class_name;
    const keras_optimizer_traits *traits = keras_optimizer_of(writer->model);
    json_t *config = config_of(writer, &setup->optimizer);
    json_object_del(config, "name");
    if (setup->schedule.type)
        config = json_with(
            config, "learning_rate",
            write_schedule(writer, setup->schedule.class_name, config_of(writer, &setup->schedule)));
    if (options->lazy)
        keras_warn(writer, NULL,
                   "Keras has no lazy optimizers, so further training there will update every row");
    if (options->follows_run)
        keras_warn(writer, NULL,
                   "further training in Keras will keep the peak rate, with no warm-up or decay");
    if (options->is_legacy_optimizer && writer->generation == KERAS3)
        config = without_legacy(writer, config);
    if (options->is_legacy_optimizer) /* Keras 2 knows one by the absence of this key */
        json_object_del(config, "is_legacy_optimizer");
    if (writer->generation == KERAS2 && !options->is_legacy_optimizer && traits->momentum_product)
        keras_warn(writer, NULL,
                   arena_format(&writer->memory,
                                "Keras 2 restarts %s's product of momenta, so further training will differ",
                                class_name));
    if (writer->generation == KERAS2 && traits->keras2_stand_in) {
        keras_warn(
            writer, NULL,
            arena_format(&writer->memory,
                         "Keras 2 lacks %s, so its state is saved as %s's and further training will differ",
                         class_name, traits->keras2_stand_in));
        config = json_with(config, "weight_decay", json_real(options->given.weight_decay));
        class_name = traits->keras2_stand_in;
    }
    return keras_object(writer, "keras.optimizers", class_name, config);
}

/* The program's own function goes by its name, which Keras will look for in custom_objects. */
static json_t *own_name(const component *part)
{
    size_t length = strlen(OWN_PREFIX);
    return json_string(part->class_name + (strncmp(part->class_name, OWN_PREFIX, length) ? 0 : length));
}

static json_t *write_loss(keras_writer *writer, const component *loss)
{
    if (!loss->type || loss->stored)
        return loss->type ? own_name(loss) : json_null();
    json_t *config = config_of(writer, loss);
    const char *reduction = json_string_at(config, "reduction");
    bool is_weighted = text_equal(reduction, "mean_with_sample_weight");
    if (is_weighted && writer->generation == KERAS2)
        keras_warn(writer, NULL,
                   "Keras 2 divides a weighted loss by the batch size, not by the sum of the weights");
    if (!text_equal(reduction, "sum") && !(is_weighted && writer->generation == KERAS3))
        json_object_del(config, "reduction");
    json_object_del(config, "name");
    return keras_object(writer, "keras.losses", loss->class_name, config);
}

static const char *metric_class_of(const component *part)
{
    if (!part->type || part->family == &metric_family)
        return part->type ? part->class_name : NULL;
    const char *const *known = metric_classes;
    while (*known && !text_equal(*known, part->class_name))
        known++;
    return text_equal(part->class_name, "LogCosh") ? "LogCoshError" : *known;
}

/* Keras 2 stores the names of metrics with their output's before them. */
static json_t *stored_name(keras_writer *writer, const char *name, size_t output)
{
    const mr_model *model = writer->model;
    if (writer->generation == KERAS3 || model->outputs.count == 1)
        return json_string(name);
    const char *prefix = keras_name(writer, model->output_names.items[output]);
    return prefix ? json_sprintf("%s_%s", prefix, name) : NULL;
}

/* What plain accuracy means depends on the labels. Keras 2 guesses on loading, before it has seen any. */
static json_t *write_accuracy(keras_writer *writer, const char *name, size_t output)
{
    bool is_plain = text_equal(name, "accuracy") || text_equal(name, "acc");
    if (is_plain && writer->generation == KERAS3)
        return json_string(name);
    mr_shape shape = mr_symbol_describe(writer->model->outputs.items[output]).shape;
    const char *loss = writer->model->training->outputs[output].loss.class_name;
    const component_type *meant = component_type_find(
        &metric_family, shape.rank < 2 || shape.dims[shape.rank - 1] == 1   ? "BinaryAccuracy"
                        : text_equal(loss, "SparseCategoricalCrossentropy") ? "SparseCategoricalAccuracy"
                                                                            : "CategoricalAccuracy");
    if (is_plain)
        return keras_object(
            writer, NULL, "MeanMetricWrapper",
            json_pack("{so ss}", "name", stored_name(writer, name, output), "fn", meant->names[0]));
    return keras_object(writer, "keras.metrics", meant->class_name,
                        json_pack("{so}", "name", stored_name(writer, name, output)));
}

/* Keras has to be told what Millrace sees from the shapes. */
static json_t *write_mean_iou(keras_writer *writer, const compiled_metric *metric, size_t output)
{
    const mr_model *model = writer->model;
    mr_shape shape = mr_symbol_describe(model->outputs.items[output]).shape;
    json_int_t classes = shape.rank < 2 ? 1 : shape.dims[shape.rank - 1];
    json_t *name = stored_name(writer, metric->name, output);
    if (classes == 1) {
        double threshold = optional_or(((const metric_options *)metric->part.options)->given.threshold,
                                       training_output_is_signed(model, output) ? 0 : 0.5);
        return keras_object(writer, "keras.metrics", "BinaryIoU",
                            json_pack("{so sf}", "name", name, "threshold", threshold));
    }
    const loss_type *loss = (const loss_type *)model->training->outputs[output].loss.type;
    json_t *config = json_with(config_of(writer, &metric->part), "name", name);
    config = json_with(config, "num_classes", json_integer(classes));
    config = json_with(config, "sparse_y_true", json_boolean(!loss || loss->labels != LABELS_DENSE));
    return keras_object(writer, "keras.metrics", "MeanIoU", json_with(config, "sparse_y_pred", json_false()));
}

/* JSON's null for one that Keras has no way to name. */
static json_t *write_metric(keras_writer *writer, const compiled_metric *metric, size_t output)
{
    const component *part = &metric->part;
    if (part->type && part->stored)
        return own_name(part);
    if (text_equal(part->class_name, "accuracy"))
        return write_accuracy(writer, metric->name, output);
    if (part->type && text_equal(part->class_name, "MeanIoU"))
        return write_mean_iou(writer, metric, output);
    const char *class_name = metric_class_of(part);
    if (!class_name) {
        keras_warn(writer, NULL,
                   arena_format(&writer->memory, "the metric \"%s\" is left out", metric->name));
        return json_null();
    }
    json_t *config = config_of(writer, part);
    json_object_del(config, "reduction");
    if (json_integer_value(json_object_get(config, "axis")) == -1)
        json_object_del(config, "axis");
    return keras_object(writer, "keras.metrics", class_name,
                        json_with(config, "name", stored_name(writer, metric->name, output)));
}

static json_t *write_metrics(keras_writer *writer, size_t index, bool weighted)
{
    const compiled_output *output = &writer->model->training->outputs[index];
    json_t *list = json_array();
    for (size_t i = 0; i < output->metrics.count; i++) {
        const compiled_metric *metric = &output->metrics.items[i];
        json_t *written = metric->weighted == weighted ? write_metric(writer, metric, index) : json_null();
        if (!json_is_null(written))
            list = json_appended(list, written);
    }
    return list;
}

/* Takes over a list with a value for each output, and arranges it as the outputs are. */
static json_t *for_outputs(const mr_model *model, json_t *values)
{
    bool is_empty = values;
    json_t *arranged = model->output_keys ? json_object() : NULL;
    for (size_t i = 0; i < json_array_size(values); i++) {
        json_t *value = json_array_get(values, i);
        bool is_absent = json_is_null(value) || (json_is_array(value) && !json_array_size(value));
        is_empty &= is_absent;
        if (model->output_keys && !is_absent)
            arranged = json_with(arranged, model->output_keys[i], json_incref(value));
    }
    if (!model->output_keys)
        arranged = json_incref(model->outputs.count == 1 ? json_array_get(values, 0) : values);
    if (is_empty || !values) {
        json_decref(arranged);
        arranged = values ? json_null() : NULL;
    }
    json_decref(values);
    return arranged;
}

static bool can_write(keras_writer *writer)
{
    const training_setup *setup = writer->model->training;
    if (!setup)
        return false;
    const char *problem = setup->optimizer.problem;
    for (size_t i = 0; !problem && i < writer->model->outputs.count; i++)
        problem = setup->outputs[i].loss.problem;
    if (problem)
        keras_warn(writer, NULL, arena_format(&writer->memory, "the model is saved uncompiled: %s", problem));
    return !problem && setup->optimizer.type;
}

json_t *keras_write_training(keras_writer *writer)
{
    if (!can_write(writer))
        return json_null();
    const mr_model *model = writer->model;
    if (model_scales_loss(model))
        keras_warn(
            writer, NULL,
            "the file has no loss scale; to train it in Keras, wrap its optimizer in a LossScaleOptimizer");
    json_t *losses = json_array(), *weights = json_array(), *metrics = json_array(), *weighted = json_array();
    bool has_weights = false;
    for (size_t i = 0; i < model->outputs.count; i++)
        has_weights |= model->training->outputs[i].loss_weight != 1;
    for (size_t i = 0; i < model->outputs.count; i++) {
        const compiled_output *output = &model->training->outputs[i];
        losses = json_appended(losses, write_loss(writer, &output->loss));
        weights = json_appended(weights, has_weights ? json_real(output->loss_weight) : json_null());
        metrics = json_appended(metrics, write_metrics(writer, i, false));
        weighted = json_appended(weighted, write_metrics(writer, i, true));
    }
    return keras_built(
        writer, json_pack("{so so so so so}", writer->generation == KERAS2 ? "optimizer_config" : "optimizer",
                          write_optimizer(writer), "loss", for_outputs(model, losses), "loss_weights",
                          for_outputs(model, weights), "metrics", for_outputs(model, metrics),
                          "weighted_metrics", for_outputs(model, weighted)));
}
