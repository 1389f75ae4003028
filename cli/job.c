/* From a MODEL, a SOURCE and the flags to a compiled model and its batches. */
#include "job.h"

#include "pretrained.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static mr_shape without_batch(mr_shape shape)
{
    mr_shape example = {0};
    for (int axis = 1; axis < shape.rank; axis++)
        example.dims[example.rank++] = shape.dims[axis];
    return example;
}

static source_defaults defaults_of(mr_model *model)
{
    source_defaults defaults = {.batch_size = pretrained_batch_size(model)};
    if (!mr_model_input(model, 1))
        defaults.input_shape = without_batch(mr_symbol_describe(mr_model_input(model, 0)).shape);
    mr_shape output = mr_symbol_describe(mr_model_output(model, 0)).shape;
    defaults.pixel_classes = output.rank == 4 ? output.dims[3] : output.rank == 3;
    const mr_layer_info *layer;
    for (size_t i = 0; !defaults.max_tokens && (layer = mr_model_layer(model, i)); i++)
        if (strcmp(layer->class_name, "Embedding") == 0)
            defaults.max_tokens = layer->parameters / layer->output_shape.dims[layer->output_shape.rank - 1];
    return defaults;
}

static mr_dataset *readable_source(const job *opened)
{
    return opened->given->skip_bad ? mr_dataset_skip_bad(opened->source) : opened->source;
}

static mr_model *built_in(const job *opened)
{
    const flags *given = opened->given;
    mr_model *model = mr_application_for(opened->batches, given->argument, given->loss,
                                         readable_source(opened), given->model_dir);
    if (given->weights)
        mr_model_load_weights(model, given->weights, .by_name = true, .skip_mismatch = true);
    return model;
}

/* The N of `--stages N`; 0 if it names layers. */
static int stage_count(const flags *given)
{
    const char *word = given->stages && !given->stages[1] ? given->stages[0] : NULL;
    long count = word && !word[strspn(word, "0123456789")] ? strtol(word, NULL, 10) : 0;
    return count > INT_MAX ? INT_MAX : (int)count;
}

static bool suits_outputs(mr_model *model, const char *const *names)
{
    int64_t count = 0;
    while (names[count])
        count++;
    mr_shape output = mr_symbol_describe(mr_model_output(model, 0)).shape;
    return output.rank == 2 && output.dims[1] == count;
}

static void warn_of_moved_class(mr_context *mr, const char *const *known, const char *const *names)
{
    for (size_t i = 0; known && known[i] && names[i]; i++)
        for (size_t j = 0; strcmp(known[i], names[i]) != 0 && names[j]; j++)
            if (strcmp(known[i], names[j]) == 0) {
                mr_log(mr, MR_LOG_WARNING,
                       "the model knows output %zu as \"%s\", but --class-names calls it \"%s\" and gives "
                       "that name to output %zu; leave the flag out unless the model's names are wrong",
                       i, known[i], names[i], j);
                return;
            }
}

static void name_classes(mr_context *mr, mr_model *model, const flags *given)
{
    const char *const *names = given->class_names;
    int64_t count = 0;
    for (; names[count]; count++)
        for (int64_t i = 0; !given->class_names_may_repeat && i < count; i++)
            if (strcmp(names[i], names[count]) == 0)
                mr_error_raise(mr, "--class-names has \"%s\" twice", names[i]);
    mr_shape output = mr_symbol_describe(mr_model_output(model, 0)).shape;
    int64_t width = output.rank == 2 || output.rank == 4 ? output.dims[output.rank - 1] : MR_UNKNOWN;
    if (width != MR_UNKNOWN && count != (width == 1 ? 2 : width))
        mr_error_raise(mr,
                       "--class-names has %" PRId64 " names, but the model tells %" PRId64 " classes apart",
                       count, width == 1 ? 2 : width);
    warn_of_moved_class(mr, mr_model_class_names(model), names);
    mr_model_set_class_names(model, names);
}

static void add_adapters(mr_context *mr, const flags *given, mr_model *model)
{
    if (given->lora_alpha.set && !(given->lora_alpha.value > 0))
        mr_error_raise(mr, "--lora-alpha must be above 0");
    if (given->lora && (given->freeze || given->unfreeze))
        mr_error_raise(
            mr, "--lora freezes the model itself; leave out --freeze and --unfreeze, or use --lora-layers");
    if (given->lora)
        mr_model_add_lora(model, (int)given->lora, given->lora_alpha.value, given->lora_layers);
    else if (given->lora_alpha.set || given->lora_layers)
        mr_error_raise(mr, "--lora-alpha and --lora-layers need --lora");
}

static void adapt(mr_context *mr, const flags *given, job *opened, source_use use)
{
    for (const char **pattern = given->freeze; pattern && *pattern; pattern++)
        mr_model_set_trainable(opened->model, *pattern, false);
    for (const char **pattern = given->unfreeze; pattern && *pattern; pattern++)
        mr_model_set_trainable(opened->model, *pattern, true);
    if (mr_model_task(opened->model)) {
        if (given->class_names && suits_outputs(opened->model, given->class_names))
            name_classes(mr, opened->model, given); /* first, so that the data finds its classes */
        pretrained_fit_head(opened, use);
    } else if (given->new_head) {
        opened->model = mr_model_fit_head(opened->model, readable_source(opened), .is_new = true);
    }
    add_adapters(mr, given, opened->model);
    if (given->class_names)
        name_classes(mr, opened->model, given);
    if (given->new_preprocessing)
        mr_model_set_preprocessing(opened->model, NULL);
    for (int i = 0; given->stages && !stage_count(given) && given->stages[i]; i++)
        mr_model_set_stage(opened->model, given->stages[i], i + 1);
    mr_model_set_precision(opened->model, given->precision, .momentum = given->optimizer_state,
                           .velocity = given->optimizer_state);
    if (given->learning_rate.set && !(given->learning_rate.value > 0))
        mr_error_raise(mr, "--learning-rate must be above 0");
    if (given->optimizer || given->loss || given->metrics || given->learning_rate.set || given->from_logits ||
        given->lazy)
        mr_model_compile(
            opened->model, given->optimizer ? mr_optimizer_new(mr, .kind = given->optimizer) : NULL,
            given->loss, given->metrics, given->learning_rate.value, given->from_logits, .lazy = given->lazy);
}

static void take_preprocessing(job *opened, const mr_model *from)
{
    const char *preprocessing = opened->given->new_preprocessing ? NULL : mr_model_preprocessing(from);
    free(opened->preprocessing);
    opened->defaults.preprocessing = opened->preprocessing = preprocessing ? strdup(preprocessing) : NULL;
    if (preprocessing && !opened->preprocessing)
        mr_error_raise(opened->context, "out of memory");
}

/* A run keeps what its flags no longer mention, and its vocabulary even if the text has changed. */
static void take_preprocessing_of_run(job *opened)
{
    mr_scope *scope = mr_scope_begin(opened->context);
    mr_model *model = mr_model_load(opened->context, opened->given->model_dir, .skip_optimizer_state = true);
    take_preprocessing(opened, model);
    const char *origin = mr_model_origin(model);
    if (origin && !(opened->origin = strdup(origin)))
        mr_error_raise(opened->context, "out of memory");
    mr_scope_end(scope); /* that model may be large */
}

static void open_data(job *opened, source_use use)
{
    const flags *given = opened->given;
    opened->source = source_open(opened->context, given, given->data, opened->defaults);
    opened->batches = source_batches(opened->context, given, opened->source, opened->defaults, use);
}

job job_open(mr_context *mr, const flags *given, source_use use)
{
    job opened = {mr, .given = given};
    /* `train convnet --model-dir convnet` must build the same model and input when it resumes. */
    bool resumes_built_in =
        given->model_dir && mr_is_application(given->argument) && is_folder(given->argument);
    bool resumes = is_model_dir(given->model_dir);
    if (resumes) /* first, so that the two models are never in memory together */
        take_preprocessing_of_run(&opened);
    if (!names_built_in(given->argument) && !resumes_built_in) {
        opened.model = mr_model_load(mr, pretrained_revision(given->argument, opened.origin), given->weights,
                                     .skip_optimizer_state = use != SOURCE_TRAINING);
        opened.defaults = defaults_of(opened.model);
        if (!resumes)
            take_preprocessing(&opened, opened.model);
        opened.defaults.preprocessing = opened.preprocessing;
    }
    opened.defaults.encodes_columns = !opened.model;
    open_data(&opened, use);
    if (!opened.model)
        opened.model = built_in(&opened);
    adapt(mr, given, &opened, use);
    if (!resumes) /* a built-in network's --weights may have brought one */
        job_follow_model(&opened, use);
    return opened;
}

void job_close(job *opened)
{
    free(opened->preprocessing);
    free(opened->origin);
}

void job_follow_model(job *opened, source_use use)
{
    const char *now = mr_model_preprocessing(opened->model);
    if (!now || opened->given->new_preprocessing ||
        (opened->preprocessing && strcmp(now, opened->preprocessing) == 0))
        return;
    take_preprocessing(opened, opened->model);
    open_data(opened, use);
}

bool job_overrides_model(const flags *given)
{
    return given->weights || given->class_names || given->new_preprocessing;
}

mr_estimator_new_options job_estimator_options(const job *opened, const flags *given)
{
    return (mr_estimator_new_options){
        .struct_size = sizeof(mr_estimator_new_options),
        .model = opened->model,
        .model_dir = given->model_dir,
        .device = given->device,
        .iterations_per_loop = given->iterations_per_loop,
        .accumulate = given->accumulate,
        .accumulation = given->accumulation ? (mr_accumulation)(given->accumulation - 1) : MR_ACCUMULATE_MEAN,
        .save_checkpoints_steps = given->save_checkpoints_steps,
        .save_checkpoints_seconds = given->save_checkpoints_seconds.value,
        .keep_checkpoints = (int)given->keep,
        .warm_start_from = given->warm_start,
        .warm_start_layers = given->warm_start_layers,
        .profile = given->profile,
        .executable_cache = given->executable_cache,
        .stages = stage_count(given),
        .device_mapping = {given->device_mapping.count, given->device_mapping.values},
        .stage_schedule = given->schedule ? (mr_stage_schedule)(given->schedule - 1) : MR_STAGES_INTERLEAVED,
        .recompute = given->recompute,
        .matmul_precision = given->matmul_precision,
    };
}
