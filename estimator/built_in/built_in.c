/* Making a compiled built-in network for a dataset. */
#include "estimator/built_in/built_in.h"

#include "checkpoints/model_dir.h"
#include "core/base/text/text.h"
#include "core/model/model.h"
#include "data/engine/dataset.h"

#include <millrace/compile.h>
#include <millrace/saving.h>

enum {
    USUAL_EXAMPLES = 10000 /* of a stream that does not tell */
};

static mr_model *with_loss(mr_model *model, const char *loss)
{
    return !loss || mr_model_compile(model, .loss = loss) == MR_OK ? model : NULL;
}

static mr_model *make_image_classifier(arena *memory, const mr_application_for_options *options)
{
    mr_dataset *dataset = options->dataset;
    const mr_array *x = mr_element_find(mr_dataset_peek(dataset), "x");
    mr_shape shape = x ? example_shape(dataset, x) : (mr_shape){0};
    if (shape.rank == 2)
        shape.dims[shape.rank++] = 1;
    if (shape.rank != 3)
        error_set(memory->error, MR_BAD_DATA,
                  "%s: %s takes images, and there are none here; use mlp for a table, and gru for text or a "
                  "series",
                  dataset_first_source(dataset)->name, options->name);
    label_survey found;
    if (memory->error->code ||
        !label_survey_take(memory, options->source ? options->source : dataset, false, &found))
        return NULL;
    if (found.are_named && mr_shape_size(labels_shape(dataset)) > 1)
        found.row_size = (int64_t)found.classes.count;
    int classes = labels_count_places(memory->error, &found);
    mr_model *model = mr_application(dataset->base.context, options->name, classes, shape);
    return with_loss(labels_compile_places(model, &found), options->loss);
}

/* NULL if there is no run, or it is of another model, which the estimator will refuse by its differences. */
static mr_model *model_of_run(const mr_application_for_options *options)
{
    mr_context *mr = options->dataset->base.context;
    if (!options->model_dir ||
        model_dir_newest_step(dataset_error(options->dataset), options->model_dir) == NO_CHECKPOINT)
        return NULL;
    mr_model *model = mr_model_load(mr, options->model_dir, .skip_optimizer_state = true);
    if (!model || !text_equal(model->name, options->name))
        return NULL;
    /* As with a new model, only the weights that are loaded from now on tell what the run started from. */
    for (size_t i = 0; i < model->weights.count; i++)
        model->weights.items[i].weight->version = 0;
    return with_loss(model, options->loss);
}

static int64_t count_examples(const mr_dataset *dataset)
{
    while (dataset->is.is_batched && dataset->inputs.count)
        dataset = dataset->inputs.items[0];
    while (dataset->is.size < 0 && dataset->inputs.count)
        dataset = dataset->inputs.items[0];
    return dataset->is.size > 0 ? dataset->is.size : USUAL_EXAMPLES;
}

static mr_model *make_sized(arena *memory, const mr_application_for_options *options)
{
    mr_dataset *dataset = options->dataset;
    fitting self = {options, sized_network_find(options->name),
                    .plan = {dataset->base.context, memory, .examples = count_examples(dataset)}};
    objective chosen;
    if (!inputs_fit(&self) || !objective_choose(&self, &chosen))
        return NULL;
    self.plan.outputs = chosen.outputs;
    self.plan.past_targets = chosen.past_targets;
    mr_model *model = objective_finish(&self, &chosen, self.network->build(&self.plan));
    if (model)
        model->name = arena_string(&model->base.memory, options->name);
    return object_ready(model) ? model : NULL;
}

static mr_model *make(arena *memory, const mr_application_for_options *options)
{
    if (options->source && options->source->base.context != options->dataset->base.context)
        error_set(memory->error, MR_INVALID_ARGUMENT, "the source belongs to another context");
    if (memory->error->code || !application_check_name(memory->error, options->name))
        return NULL;
    if (!sized_network_find(options->name))
        return make_image_classifier(memory, options);
    mr_model *model = model_of_run(options);
    return model || memory->error->code ? model : make_sized(memory, options);
}

mr_model *mr_application_for_ex(const mr_application_for_options *given)
{
    mr_application_for_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    arena memory = {.error = dataset_error(options.dataset)};
    mr_model *model = make(&memory, &options);
    arena_free(&memory);
    return model;
}
